"""One session's snapshots, in an SQLite file that only its owner can read. All of it blocks."""

import json
import os
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from oven_app.features.undo.git_state import GitChange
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
# The tables above are version 0. Each script leads to the next version.
_MIGRATIONS = (
    """
CREATE TABLE pending (path BLOB PRIMARY KEY, before TEXT, step TEXT);
CREATE TABLE uncertain (step TEXT, path BLOB);
CREATE TABLE git (step TEXT, name BLOB, before BLOB, after BLOB);
CREATE TABLE reversals (number INTEGER PRIMARY KEY, step TEXT UNIQUE);
CREATE INDEX changes_by_step ON changes (step);
ALTER TABLE steps ADD COLUMN named TEXT;
-- Only the steps of undo itself had changes but no workspace.
INSERT INTO reversals (step) SELECT step FROM steps
    WHERE workspace = '' AND step IN (SELECT step FROM changes) ORDER BY rowid;
UPDATE steps SET workspace = coalesce((SELECT max(workspace) FROM steps), '') WHERE workspace = '';
""",
)
_OF_STEPS = "WHERE step IN (SELECT value FROM json_each(?))"
_REPLACED_BYTES = """
SELECT total(length(data)) FROM contents WHERE digest IN (
    SELECT substr(before, 1, 40) FROM changes JOIN reversals USING (step)
    UNION SELECT substr(after, 1, 40) FROM changes JOIN reversals USING (step))
"""
_DROP_UNUSED = """
DELETE FROM contents WHERE digest NOT IN (
    SELECT substr(before, 1, 40) FROM changes UNION SELECT substr(after, 1, 40) FROM changes
    UNION SELECT substr(version, 1, 40) FROM baseline
    UNION SELECT substr(before, 1, 40) FROM pending)
"""


class SnapshotStore:
    def __init__(self, folder: Path) -> None:
        make_private_folder(folder)
        file = folder / "snapshots.db"
        os.close(open_private(file, os.O_RDWR))
        self._db = sqlite3.connect(file, check_same_thread=False)
        try:
            self._set_up()
        except BaseException:
            self._db.close()
            raise

    def _set_up(self) -> None:
        self._db.executescript(_SET_UP)
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version > len(_MIGRATIONS):
            raise sqlite3.DatabaseError("a newer oven wrote them")
        for number, script in enumerate(_MIGRATIONS[version:], version + 1):
            self._db.executescript(f"BEGIN; {script} PRAGMA user_version = {number}; COMMIT;")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Every write needs one."""
        with self._db:
            yield

    def close(self) -> None:
        self._db.close()

    # The bytes of files

    def put(self, digest: str, data: bytes) -> bool:
        """Whether it is new."""
        added = self._db.execute("INSERT OR IGNORE INTO contents VALUES (?, ?)", (digest, data))
        return added.rowcount > 0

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

    def add_step(self, step: str, workspace: str) -> None:
        self._db.execute(
            "INSERT INTO steps VALUES (?, ?, '', 0, '')", (step, os.fsencode(workspace))
        )

    def open_step(
        self, step: str, paths: Iterable[str] | None, named: str = "", *, ended: int = 0
    ) -> None:
        """`paths` are those to list, by default all; None for a step that needs no listing.

        `open` is 1 while a step runs. For one that only awaits a listing, it is when it `ended`.
        """
        row = (None if paths is None else os.fsencode("\0".join(paths)), named, ended or 1, step)
        self._db.execute("UPDATE steps SET paths = ?, named = ?, open = ? WHERE step = ?", row)

    def end_of_open(self, step: str) -> int:
        """0 if it was still running."""
        (moment,) = self._db.execute("SELECT open FROM steps WHERE step = ?", (step,)).fetchone()
        return moment if moment > 1 else 0

    def close_step(self, step: str) -> None:
        self._db.execute("UPDATE steps SET open = 0, named = '' WHERE step = ?", (step,))

    def open_steps(self) -> list[tuple[str, str, list[str] | None]]:
        """Each with its workspace and its paths, the oldest first."""
        rows = self._db.execute(
            "SELECT step, workspace, paths FROM steps WHERE open ORDER BY rowid"
        )
        return [(step, os.fsdecode(workspace), _paths(paths)) for step, workspace, paths in rows]

    def named_by(self, step: str) -> str:
        (named,) = self._db.execute("SELECT named FROM steps WHERE step = ?", (step,)).fetchone()
        return named or ""

    def steps(self) -> set[str]:
        return {step for (step,) in self._db.execute("SELECT step FROM steps")}

    def workspaces(self, steps: Collection[str]) -> set[str]:
        rows = self._select("workspace", "steps", steps)
        return {os.fsdecode(folder) for (folder,) in rows if folder}

    def drop_steps(self, steps: list[str]) -> None:
        for table in ("steps", "changes", "gaps", "uncertain", "git", "reversals"):
            self._db.execute(f"DELETE FROM {table} {_OF_STEPS}", (json.dumps(steps),))

    def add_reversal(self, step: str) -> int:
        """Marks a step of undo itself, which is never dropped for room. Returns its number."""
        self._db.execute("INSERT OR IGNORE INTO reversals (step) VALUES (?)", (step,))
        return self.reversals()[step]

    def reversals(self) -> dict[str, int]:
        return dict(self._db.execute("SELECT step, number FROM reversals ORDER BY number"))

    # What steps did

    def add_change(self, step: str, change: Change) -> None:
        row = (step, os.fsencode(change.path), _text(change.before), _text(change.after))
        self._db.execute("INSERT INTO changes VALUES (?, ?, ?, ?)", row)

    def changes(self, steps: Collection[str]) -> list[tuple[str, Change]]:
        """Each with its step, in the order in which they were seen."""
        return [
            (step, Change(os.fsdecode(path), _version(before), _version(after)))
            for step, path, before, after in self._select("*", "changes", steps)
        ]

    def drop_changes_in(self, step: str, folder: str) -> None:
        row = (step, os.fsencode(f"{folder}/"), os.fsencode(f"{folder}0"))  # "0" follows "/"
        self._db.execute("DELETE FROM changes WHERE step = ? AND path > ? AND path < ?", row)

    def add_uncertain(self, step: str, path: str) -> None:
        self._db.execute("INSERT INTO uncertain VALUES (?, ?)", (step, os.fsencode(path)))

    def uncertain(self, steps: Collection[str]) -> set[str]:
        return {os.fsdecode(path) for (path,) in self._select("path", "uncertain", steps)}

    def add_gap(self, step: str, path: str, reason: str) -> None:
        row = (step, os.fsencode(path), reason.encode(errors="replace").decode())
        self._db.execute("INSERT INTO gaps VALUES (?, ?, ?)", row)

    def gaps(self, steps: Collection[str]) -> list[tuple[str, str]]:
        return [
            (os.fsdecode(path), why) for path, why in self._select("path, reason", "gaps", steps)
        ]

    def add_git_changes(self, step: str, changes: Iterable[GitChange]) -> None:
        rows = ((step, os.fsencode(name), before, after) for name, before, after in changes)
        self._db.executemany("INSERT INTO git VALUES (?, ?, ?, ?)", rows)

    def git_changes(self, steps: Collection[str]) -> list[GitChange]:
        rows = self._select("name, before, after", "git", steps)
        return [GitChange(os.fsdecode(name), before, after) for name, before, after in rows]

    def _select(self, columns: str, table: str, steps: Collection[str]) -> sqlite3.Cursor:
        query = f"SELECT {columns} FROM {table} {_OF_STEPS} ORDER BY rowid"
        return self._db.execute(query, (json.dumps(list(steps)),))

    # Paths that running steps are writing. They are saved so that a kill loses no copy.

    def add_pending(self, step: str, path: str, before: Version | None) -> None:
        row = (os.fsencode(path), _text(before), step)
        self._db.execute("REPLACE INTO pending VALUES (?, ?, ?)", row)

    def pending(self) -> list[tuple[str, str, Version | None]]:
        rows = self._db.execute("SELECT step, path, before FROM pending ORDER BY rowid")
        return [(step, os.fsdecode(path), _version(before)) for step, path, before in rows]

    def drop_pending(self, path: str) -> None:
        self._db.execute("DELETE FROM pending WHERE path = ?", (os.fsencode(path),))

    def drop_all_pending(self) -> None:
        self._db.execute("DELETE FROM pending")

    # Size

    def size(self) -> int:
        (size,) = self._db.execute(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        ).fetchone()
        return int(size)

    def shrink(self, max_bytes: float) -> None:
        """Drop unused copies, then the oldest steps. What undo replaced is not counted."""
        if self.size() <= max_bytes:
            return
        (replaced,) = self._db.execute(_REPLACED_BYTES).fetchone()
        if self.size() - replaced <= max_bytes:
            return
        self._free_space()
        closed = self._db.execute(
            "SELECT step FROM steps WHERE NOT open AND step NOT IN (SELECT step FROM reversals) "
            "ORDER BY rowid"
        ).fetchall()
        # The latest step stays. Going a fifth below the limit keeps this from running every step.
        while self.size() - replaced > 0.8 * max_bytes and len(closed) > 1:
            count = max(len(closed) // 10, 1)
            self.drop_steps([step for (step,) in closed[:count]])
            del closed[:count]
            self._free_space()

    def _free_space(self) -> None:
        self._db.execute(_DROP_UNUSED)
        self._db.executescript("PRAGMA incremental_vacuum")


def _paths(joined: bytes | None) -> list[str] | None:
    if joined is None:
        return None
    return os.fsdecode(joined).split("\0") if joined else []


def _text(version: Version | None) -> str:
    return f"{version.digest} {version.mode} {version.inode} {version.unsaved}" if version else ""


def _version(text: str) -> Version | None:
    if not text:
        return None
    digest, mode, inode, unsaved = text.split(" ")
    return Version(int(mode), digest, int(inode), unsaved)
