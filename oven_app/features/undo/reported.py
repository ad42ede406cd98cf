"""The paths that Linux reports as changed, which spare a large workspace most listings. Blocks.

It does not report a write through a hard link elsewhere, or through a mapping that stays open.
So reports only put off a listing: see `listings`.
"""

import os
from contextlib import suppress

from oven_app.features.undo.tree import Tree
from oven_app.safety.inotify import Overflow, Watcher

ANY = ""  # in place of a path: a folder has changed, or reports were lost


class ReportedChanges:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._watcher: Watcher | None = None
        self._watched: dict[int, str] = {}
        self._earlier: dict[int, str] = {}  # those of the listing before this one
        self._paths: set[str] = set()
        self._tops: list[int] = []
        self.watches_all = False

    @property
    def is_on(self) -> bool:
        return bool(self._watcher)

    def begin_listing(self, *, is_worth_it: bool) -> None:
        if is_worth_it and not self._watcher:
            with suppress(OSError):
                self._watcher = Watcher(with_writes=True)
        self._earlier, self._watched = self._earlier | self._watched, {}
        self.watches_all, self._tops = self.is_on, self._inodes_of_tops()

    def watch(self, folder: str) -> None:
        """Before it is listed, so that no write falls between the two."""
        if self._watcher and self.watches_all:
            path, number = self._tree.absolute(folder), None
            with suppress(OSError):
                number = self._watcher.watch(path, os.stat(path).st_dev)
            if number is None:
                self.watches_all = False
            else:
                self._watched[number] = path

    def end_listing(self) -> None:
        if not self.watches_all:  # some are of no use, and other programs may need them
            self._earlier, self._watched = self._earlier | self._watched, {}
        if self._watcher:
            for number in self._earlier.keys() - self._watched.keys():
                self._watcher.forget(number, self._earlier[number])
        self._earlier = {}

    def peek(self) -> set[str]:
        try:
            for folder, file in self._watcher.changes() if self._watcher else ():
                self._paths.add(self._tree.relative(os.path.join(folder, file)) if file else ANY)
        except Overflow:
            self._paths.add(ANY)
        return self._paths

    def take(self) -> set[str]:
        paths, self._paths = self.peek(), set()
        return paths if self._tops == self._inodes_of_tops() else {*paths, ANY}

    def _inodes_of_tops(self) -> list[int]:
        """No watch reports that the workspace itself was moved away and replaced."""
        with suppress(OSError):
            return [
                os.stat(top).st_ino for top in (self._tree.root, *self._tree.added) if self.is_on
            ]
        return []

    def close(self) -> None:
        self._watcher, self.watches_all = None, False
