"""The workspace as it was last seen, with a copy of every file. Everything here blocks."""

import time
from collections.abc import Collection
from typing import Literal, NamedTuple

from oven_app.features.undo.digests import Digests
from oven_app.features.undo.git import Git
from oven_app.features.undo.records import MB, Limits
from oven_app.features.undo.reported import ANY, ReportedChanges
from oven_app.features.undo.scan import NoSnapshot, Scanner, StopCheck, is_slow_to_list, is_small
from oven_app.features.undo.store import SnapshotStore
from oven_app.features.undo.tree import Change, Listing, Stamp, Tree, Version, parents

_UNSURE = Stamp(0, 0, 0, 0, 0)

Scope = Literal["given", "reported", "all"]  # which paths a survey looked at


class Survey(NamedTuple):
    """How the disk differs from the baseline."""

    changes: list[Change]
    stamps: dict[str, Stamp | None]  # of every path that was read again
    versions: dict[str, Version]  # of those that exist
    left_out: set[str]
    started: int
    scope: Scope
    reported: set[str]

    def was_unreported(self, change: Change, until: int) -> bool:
        """And made by that moment. Only a write in place can be."""
        path, before, after = change
        if not (before and after and (stamp := self.stamps[path])) or stamp.is_folder:
            return False
        return before.inode == after.inode and stamp.changed <= until and path not in self.reported


class Baseline:
    def __init__(
        self, tree: Tree, git: Git, store: SnapshotStore, limits: Limits, own: set[str]
    ) -> None:
        self._tree, self._git, self._store = tree, git, store
        self.reports = ReportedChanges(tree)
        self.trusts_reports = False  # to cover all that has happened since the last survey
        self._scanner = Scanner(tree, git, limits.undo_max_files, self.reports.watch)
        self.digests = Digests(tree)
        self._room = limits.undo_max_mb * MB / 4  # for the copies that one survey makes
        self._own = own
        self.versions = store.baseline()
        self._stamps: Listing = dict.fromkeys(self.versions, _UNSURE)
        # A folder stays left out for as long as it exists, or its old files would look new.
        self.left_out = own | {p for p, v in self.versions.items() if v.is_folder and v.unsaved}
        self._in_git: set[str] = set()
        self._stored_as: dict[str, object] = {}

    def watches(self, path: str) -> bool:
        """Whether a scan would have found this path, had it been there."""
        return not self._tree.is_outside(path) and self.left_out.isdisjoint(parents(path))

    def survey(
        self,
        paths: Collection[str] | None,
        check_stop: StopCheck,
        *,
        or_fail: bool,
        likely: Collection[str] | None = None,
    ) -> Survey:
        """Look at these paths, or at everything, and copy what is new.

        With `likely`, those paths and the reported ones may stand in for everything.
        What there is no room for is marked as unsaved, unless `or_fail`.
        """
        started = time.time_ns()
        found: Listing = {}
        left_out = self.left_out
        scope: Scope = "given"
        reported = set[str]()
        if paths is None:
            scope, reported = "reported", self.reports.take()
            paths = None if likely is None else self._suspects({*reported, *likely})
            self.trusts_reports = False  # until this is accepted, as the reports are used up
        if paths is None:
            scope, (found, left_out) = "all", self._scan(check_stop)
            paths = self._stamps.keys() - found.keys()
        known = self._stamps.get
        stamps: dict[str, Stamp | None] = {p: s for p, s in found.items() if s != known(p)}
        newly_out = left_out - self.left_out
        stamps |= {path: found[path] for path in newly_out}
        dropped = {path for path in paths if newly_out and not newly_out.isdisjoint(parents(path))}
        for path in paths:
            try:
                stamp = None if path in dropped else self._tree.look(path)
            except OSError:
                continue  # out of reach, which is not the same as gone
            if stamp != known(path):
                stamps[path] = stamp
        versions = self._capture(
            {p: s for p, s in stamps.items() if s}, left_out, check_stop, or_fail
        )
        changes = [Change(path, self.versions.get(path), versions.get(path)) for path in stamps]
        changes = [c for c in changes if c.before != c.after and c.path not in dropped]
        self._store.update_baseline({path: versions.get(path) for path in stamps})
        reported |= self.reports.peek()
        return Survey(changes, stamps, versions, left_out, started, scope, reported)

    def _scan(self, check_stop: StopCheck) -> tuple[Listing, set[str]]:
        identities = {self.versions[path].identity for path in self.left_out & self.versions.keys()}
        self.reports.begin_listing(is_worth_it=is_slow_to_list(len(self._stamps)))
        found = self._scanner.scan(self._stamps, self.left_out, identities, check_stop)
        self.reports.end_listing()
        return found

    def _suspects(self, paths: set[str]) -> set[str] | None:
        """These and what else needs a look; None if only a scan will do."""
        if not self.trusts_reports or ANY in paths:
            return None
        paths = set(filter(self.watches, paths))
        if (now := self._scanner.look_instead(paths, self._stamps)) is None:
            return None
        # A write is reported under only one of a file's names.
        inodes = {stamp.inode for stamp in (*now.values(), *map(self._stamps.get, paths)) if stamp}
        others = {p for p, s in self._stamps.items() if s is _UNSURE or s.inode in inodes}
        return paths | others | (self.left_out & self.versions.keys())

    def accept(self, survey: Survey) -> None:
        """Once the survey is safely in the store."""
        self.left_out = survey.left_out
        if survey.scope == "all":
            self.digests.forget()
        self.trusts_reports |= survey.scope != "given" and self.reports.watches_all
        for path, stamp in survey.stamps.items():
            if stamp:
                self._stamps[path] = stamp if stamp.is_settled_at(survey.started) else _UNSURE
                self.versions[path] = survey.versions[path]
            else:
                del self._stamps[path], self.versions[path]
            if not (stamp and stamp.is_folder) and path not in self._own:
                self.left_out.discard(path)

    def take_in(self, change: Change) -> None:
        path, before, after = change
        if self.watches(path) and self.versions.get(path) == before and path not in self.left_out:
            self._store.update_baseline({path: after})
            if after:
                self.versions[path], self._stamps[path] = after, _UNSURE
                if after.is_folder and after.unsaved:
                    self.left_out.add(path)
            else:
                del self.versions[path], self._stamps[path]

    def copy_from_git(self, changes: list[Change]) -> None:
        """Copy the versions that only git holds, so that undoing does not depend on it."""
        digests = {v.digest for change in changes for v in (change.before, change.after) if v}
        missing = [digest for digest in digests if digest and not self._store.holds(digest)]
        for digest, data in self._git.fetch(missing):
            self._store.put(digest, data)

    def recheck_git_objects(self) -> None:
        """Have the next scan copy whatever the repository no longer holds."""
        if self._in_git and (now := self._git.object_folders()) != self._stored_as:
            changed = {name for name, was in self._stored_as.items() if now.get(name) != was}
            suspects = {d for d in self._in_git if "pack" in changed or d[:2] in changed}
            lost = suspects - self._git.holds(suspects)
            self._stamps |= {p: _UNSURE for p, v in self.versions.items() if v.digest in lost}
            self._in_git -= lost
            self._stored_as = now

    def _capture(
        self, stamps: Listing, left_out: set[str], check_stop: StopCheck, or_fail: bool
    ) -> dict[str, Version]:
        versions = {
            p: self._tree.unsaved(p, s) for p, s in stamps.items() if p in left_out and s.is_folder
        }
        waiting = {path: stamp for path, stamp in stamps.items() if path not in versions}
        limit = self._tree.max_file_bytes
        if not is_small([s for s in waiting.values() if s.size <= limit]):
            versions |= self._find_in_git(waiting, check_stop)
        # Files that were known, and then small ones, are the last to go without a copy.
        rest = sorted(
            waiting.keys() - versions.keys(), key=lambda p: (p not in self.versions, stamps[p].size)
        )
        room = self._room
        if or_fail and sum(s for p in rest if (s := stamps[p].size) <= limit) > room:
            raise NoSnapshot(f"a copy of this folder would take over {room / MB:,g} MB")
        for path in rest:
            check_stop()
            stamp = stamps[path]
            if not or_fail and stamp.size > room and not stamp.is_folder:
                versions[path] = self._tree.unsaved(path, stamp)
                continue
            versions[path], data = self._tree.read(path, stamp)
            if digest := versions[path].digest:
                self._store.put(digest, data)
                room -= len(data)
        return versions

    def _find_in_git(self, stamps: Listing, check_stop: StopCheck) -> dict[str, Version]:
        """The files whose exact bytes git holds. Filters keep its index from telling that."""
        if not (stored_as := self._git.object_folders()):
            return {}
        versions = self.digests.of(stamps, check_stop)
        held = self._git.holds({version.digest for version in versions.values()} - {""})
        self._stored_as = stored_as | self._stored_as
        self._in_git |= held
        return {path: version for path, version in versions.items() if version.digest in held}
