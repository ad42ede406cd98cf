"""Reading many files for their digests, in a way that can go on after it was stopped. Blocks."""

import time
from contextlib import suppress

from oven_app.features.undo.scan import NoSnapshot, StopCheck
from oven_app.features.undo.tree import Listing, Stamp, Tree, Version


class Digests:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._known: dict[str, tuple[Stamp, Version]] = {}
        self.unread: Listing = {}  # of a snapshot that ran out of time

    def of(self, stamps: Listing, check_stop: StopCheck) -> dict[str, Version]:
        versions: dict[str, Version] = {}
        try:
            for path, stamp in stamps.items():
                check_stop()
                versions[path] = self._version(path, stamp)
        except NoSnapshot:
            self.unread = stamps
            raise
        return versions

    def read_on(self, check_stop: StopCheck) -> None:
        """Needs no lock, as a version only ever counts for the stamp that it was read under."""
        stamps, self.unread = self.unread, {}
        for path, stamp in stamps.items():
            check_stop()
            self._version(path, stamp, is_late=True)

    def forget(self) -> None:
        self._known, self.unread = {}, {}

    def _version(self, path: str, stamp: Stamp, *, is_late: bool = False) -> Version:
        if (known := self._known.get(path)) and known[0] == stamp:
            return known[1]
        is_settled = stamp.is_settled_at(time.time_ns())
        version = self._tree.read(path, stamp)[0]
        with suppress(OSError):
            # A command may have moved its folder aside, which leaves the file's stamp as it was.
            if is_settled and not (is_late and self._tree.stamp(path) != stamp):
                self._known[path] = stamp, version
        return version
