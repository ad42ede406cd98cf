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

StopCheck = Callable[[], None]  # raises to stop the work


class NoSnapshot(OvenError):
    """The message says why, in words that can follow "because"."""


def is_small(stamps: Collection[Stamp]) -> bool:
    return is_little(len(stamps), sum(stamp.size for stamp in stamps))


def is_slow_to_list(files: int) -> bool:
    return files > 3 * SMALL_FILES


def is_little(files: int, size: int) -> bool:
    return files <= SMALL_FILES and size <= SMALL_BYTES


class Scanner:
    def __init__(
        self, tree: Tree, git: Git, max_files: int, before_folder: Callable[[str], None]
    ) -> None:
        self._tree, self._git, self._max_files = tree, git, max_files
        self._before_folder = before_folder

    def scan(
        self, seen: Listing, left_out: set[str], identities: set[str], check_stop: StopCheck
    ) -> tuple[Listing, set[str]]:
        """Every entry, and the folders not entered, which include those of `left_out`.

        `identities` are theirs, so that one is also known after a move.
        """
        try:
            return self._walk(set(left_out), identities, check_stop, seen)
        except _MuchIsNew:
            return self._walk(set(left_out), identities, check_stop, None)

    def look_instead(self, paths: Collection[str], seen: Listing) -> Listing | None:
        """Just these paths; None if that could miss something, or pass a limit."""
        if not is_little(len(paths), 0) or len(seen) + len(paths) > self._max_files:
            return None
        try:
            now = {path: stamp for path in paths if (stamp := self._tree.stamp(path))}
        except OSError:
            return None
        stamps = (*now.values(), *filter(None, map(seen.get, paths)))
        new = [stamp for path, stamp in now.items() if path not in seen]
        return now if is_small(new) and not any(stamp.is_folder for stamp in stamps) else None

    def _walk(
        self, left_out: set[str], identities: set[str], check_stop: StopCheck, seen: Listing | None
    ) -> tuple[Listing, set[str]]:
        """With `seen`, skips looking for bulky folders, and gives up if much is new."""
        found: Listing = {}
        new: list[Stamp] = []
        level = ["", *self._tree.added]
        while level:
            below: list[str] = []
            for folder in level:
                check_stop()
                self._before_folder(folder)
                try:
                    entries = self._tree.entries(folder)
                except OSError:
                    if not folder:
                        raise
                    left_out.add(folder)
                    continue
                entries.pop(self._tree.root, None)  # an added folder may hold the workspace
                found |= entries
                below += [path for path, stamp in entries.items() if stat.S_ISDIR(stamp.mode)]
                if seen is not None and (fresh := [p for p in entries if p not in seen]):
                    new += map(entries.__getitem__, fresh)
                    if not is_small(new) or len(found) > self._max_files:
                        raise _MuchIsNew
                if len(found) > self._max_files:
                    raise NoSnapshot(f"this folder holds over {self._max_files:,} files")
            left_out.update(path for path in below if os.path.basename(path) == ".git")
            arrived = (p for p in below if not seen or p not in seen or seen[p] != found[p])
            left_out.update(p for p in arrived if self._is_among(p, found[p], identities))
            level = [path for path in below if path not in left_out]
            if seen is None:
                left_out |= self._bulky(level, check_stop)
                level = [path for path in level if path not in left_out]
        return found, left_out

    def _is_among(self, folder: str, stamp: Stamp, identities: set[str]) -> bool:
        if not any(identity.startswith(f"{stamp.inode}:") for identity in identities):
            return False
        return self._tree.unsaved(folder, stamp).identity in identities

    def _bulky(self, folders: list[str], check_stop: StopCheck) -> set[str]:
        generated = self._git.look_generated(folders)
        large = (folder for folder in generated if not holds_little(self._tree, folder, check_stop))
        return {folder for folder in large if not self._git.tracks_files_in(folder)}


def holds_little(tree: Tree, folder: str, check_stop: StopCheck) -> bool:
    waiting, files, size = [folder], 0, 0
    while waiting and is_little(files, size):
        check_stop()
        try:
            entries = tree.entries(waiting.pop())
        except OSError:
            continue  # the walk leaves that one out when it gets there
        files, size = files + len(entries), size + sum(stamp.size for stamp in entries.values())
        waiting += [path for path, stamp in entries.items() if stat.S_ISDIR(stamp.mode)]
    return is_little(files, size)


class _MuchIsNew(Exception):
    pass
