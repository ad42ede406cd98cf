"""One session's snapshots, in an SQLite file that only its owner can read. All of it blocks."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from oven_app.features.undo.tree import Change, Version
from oven_app.storage.files import make_private_folder, open_private

# Paths are blobs, as a file's name need not be UTF-8. A version's text starts with its digest.
_SET_UP = """
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = FAST;
PRAGMA journal_size_limit = 4000000;
BEGIN;
CREATE TABLE IF NOT EXISTS contents (digest TEXT PRIMARY KEY, data BLOB);
CREATE TABLE IF NOT EXISTS baseline (path BLOB PRIMARY KEY, version TEXT) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS steps (step TEXT PRIMARY KEY, workspace BLOB, paths BLOB, open INT);
CREATE TABLE IF NOT EXISTS changes (step TEXT, path BLOB, before TEXT, after TEXT);
CREATE TABLE IF NOT EXISTS gaps (step TEXT, path BLOB, reason TEXT);
COMMIT;
"""
_DROP_UNUSED = """
DELETE FROM contents WHERE digest NOT IN (
    SELECT substr(before, 1, 40) FROM changes UNION SELECT substr(after, 1, 40) FROM changes
    UNION SELECT substr(version, 1, 40) FROM baseline)
"""


class SnapshotStore:
    def __init__(self, folder: Path) -> None:
        make_private_folder(folder)
        file = folder / "snapshots.db"
        os.close(open_private(file, os.O_RDWR))
        self._db = sqlite3.connect(file, check_same_thread=False)
        self._db.executescript(_SET_UP)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Every write needs one."""
        with self._db:
            yield

    def close(self) -> None:
        self._db.close()

    # The bytes of files

    def put(self, digest: str, data: bytes) -> None:
        self._db.execute("INSERT OR IGNORE INTO contents VALUES (?, ?)", (digest, data))

    def get(self, digest: str) -> bytes | None:
        row = self._db.execute("SELECT data FROM contents WHERE digest = ?", (digest,)).fetchone()
        return row[0] if row else None

    def holds(self, digest: str) -> bool:
        found = self._db.execute("SELECT 1 FROM contents WHERE digest = ?", (digest,))
        return found.fetchone() is not None

    # The tree as it was last seen. It is saved so that a step can be finished after a kill.

    def baseline(self) -> dict[str, Version]:
        rows = self._db.execute("SELECT path, version FROM baseline")
        return {os.fsdecode(path): version for path, text in rows if (version := _version(text))}

    def update_baseline(self, versions: Mapping[str, Version | None]) -> None:
        rows = [(os.fsencode(path), _text(version)) for path, version in versions.items()]
        self._db.executemany("REPLACE INTO baseline VALUES (?, ?)", (row for row in rows if row[1]))
        gone = (row[:1] for row in rows if not row[1])
        self._db.executemany("DELETE FROM baseline WHERE path = ?", gone)

    def drop_baseline(self) -> None:
        self._db.execute("DELETE FROM baseline")
        self._free_space()

    # Steps

    def add_step(self, step: str) -> None:
        self._db.execute("INSERT INTO steps VALUES (?, '', '', 0)", (step,))

    def open_step(self, step: str, workspace: str, paths: Iterable[str]) -> None:
        row = (os.fsencode(workspace), os.fsencode("\0".join(paths)), step)
        self._db.execute("UPDATE steps SET workspace = ?, paths = ?, open = 1 WHERE step = ?", row)

    def close_step(self, step: str) -> None:
        self._db.execute("UPDATE steps SET open = 0 WHERE step = ?", (step,))

    def open_steps(self) -> list[tuple[str, str, list[str]]]:
        """Each with its workspace and its paths, the oldest first."""
        rows = self._db.execute(
            "SELECT step, workspace, paths FROM steps WHERE open ORDER BY rowid"
        )
        return [
            (step, os.fsdecode(workspace), os.fsdecode(paths).split("\0") if paths else [])
            for step, workspace, paths in rows
        ]

    def steps(self) -> set[str]:
        return {step for (step,) in self._db.execute("SELECT step FROM steps")}

    def drop_steps(self, steps: list[str]) -> None:
        for table in ("steps", "changes", "gaps"):
            self._db.executemany(f"DELETE FROM {table} WHERE step = ?", zip(steps))

    def add_change(self, step: str, change: Change) -> None:
        row = (step, os.fsencode(change.path), _text(change.before), _text(change.after))
        self._db.execute("INSERT INTO changes VALUES (?, ?, ?, ?)", row)

    def changes(self) -> list[tuple[str, Change]]:
        """Each with its step, in the order in which they were seen."""
        return [
            (step, Change(os.fsdecode(path), _version(before), _version(after)))
            for step, path, before, after in self._db.execute(
                "SELECT * FROM changes ORDER BY rowid"
            )
        ]

    def add_gap(self, step: str, path: str, reason: str) -> None:
        self._db.execute("INSERT INTO gaps VALUES (?, ?, ?)", (step, os.fsencode(path), reason))

    def gaps(self) -> list[tuple[str, str, str]]:
        rows = self._db.execute("SELECT * FROM gaps ORDER BY rowid")
        return [(step, os.fsdecode(path), reason) for step, path, reason in rows]

    # Size

    def size(self) -> int:
        (size,) = self._db.execute(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        ).fetchone()
        return int(size)

    def shrink(self, max_bytes: float) -> None:
        """Drop copies that nothing needs, then the oldest steps, until the rest fits."""
        if self.size() <= max_bytes:
            return
        self._free_space()
        closed = self._db.execute("SELECT step FROM steps WHERE NOT open ORDER BY rowid").fetchall()
        # The latest step stays. Going a fifth below the limit keeps this from running every step.
        while self.size() > 0.8 * max_bytes and len(closed) > 1:
            count = max(len(closed) // 10, 1)
            self.drop_steps([step for (step,) in closed[:count]])
            del closed[:count]
            self._free_space()

    def _free_space(self) -> None:
        self._db.execute(_DROP_UNUSED)
        self._db.executescript("PRAGMA incremental_vacuum")


def _text(version: Version | None) -> str:
    return f"{version.digest} {version.mode} {version.inode} {version.unsaved}" if version else ""


def _version(text: str) -> Version | None:
    if not text:
        return None
    digest, mode, inode, unsaved = text.split(" ")
    return Version(int(mode), digest, int(inode), unsaved)
