"""Listing a whole workspace, without its bulky ignored folders. Everything here blocks."""

import os
import stat
from collections.abc import Callable, Collection

from oven import OvenError
from oven_app.features.undo.git import Git
from oven_app.features.undo.records import MB
from oven_app.features.undo.tree import Listing, Stamp, Tree

# Up to this, copying a set of files is quicker than asking git about them.
SMALL_FILES = 1_000
SMALL_BYTES = 16 * MB

# These count as ignored where no `.gitignore` says so.
GENERATED = {"node_modules", ".venv", "venv", ".tox", ".cache", ".next", ".gradle", "target"}

StopCheck = Callable[[], None]  # raises to stop the work


class NoSnapshot(OvenError):
    """The message says why, in words that can follow "because"."""


def is_small(stamps: Collection[Stamp]) -> bool:
    return len(stamps) <= SMALL_FILES and sum(stamp.size for stamp in stamps) <= SMALL_BYTES


class Scanner:
    def __init__(self, tree: Tree, git: Git, max_files: int) -> None:
        self._tree, self._git, self._max_files = tree, git, max_files

    def scan(
        self, seen: Listing, left_out: set[str], check_stop: StopCheck
    ) -> tuple[Listing, set[str]]:
        """Every entry, and the folders not entered, which include those of `left_out`."""
        try:
            return self._walk(set(left_out), check_stop, seen)
        except _MuchIsNew:
            return self._walk(set(left_out), check_stop, None)

    def _walk(
        self, left_out: set[str], check_stop: StopCheck, seen: Listing | None
    ) -> tuple[Listing, set[str]]:
        """With `seen`, skips looking for bulky folders, and gives up if much is new."""
        found: Listing = {}
        new: list[Stamp] = []
        level = [""]
        while level:
            below: list[str] = []
            for folder in level:
                check_stop()
                try:
                    entries = self._tree.entries(folder)
                except OSError:
                    if not folder:
                        raise
                    left_out.add(folder)
                    continue
                found |= entries
                below += [path for path, stamp in entries.items() if stat.S_ISDIR(stamp.mode)]
                if seen is not None and (fresh := [p for p in entries if p not in seen]):
                    new += map(entries.__getitem__, fresh)
                    if not is_small(new) or len(found) > self._max_files:
                        raise _MuchIsNew
                if len(found) > self._max_files:
                    raise NoSnapshot(f"this folder holds over {self._max_files:,} files")
            left_out.update(path for path in below if os.path.basename(path) == ".git")
            level = [path for path in below if path not in left_out]
            if seen is None:
                left_out |= self._bulky(level, check_stop)
                level = [path for path in level if path not in left_out]
        return found, left_out

    def _bulky(self, folders: list[str], check_stop: StopCheck) -> set[str]:
        ignored = self._git.ignored(folders)
        ignored.update(path for path in folders if os.path.basename(path) in GENERATED)
        return {folder for folder in ignored if not self._holds_little(folder, check_stop)}

    def _holds_little(self, folder: str, check_stop: StopCheck) -> bool:
        waiting, stamps = [folder], list[Stamp]()
        while waiting and is_small(stamps):
            check_stop()
            try:
                entries = self._tree.entries(waiting.pop())
            except OSError:
                continue  # the walk leaves that one out when it gets there
            stamps += entries.values()
            waiting += [path for path, stamp in entries.items() if stat.S_ISDIR(stamp.mode)]
        return is_small(stamps)


class _MuchIsNew(Exception):
    pass
