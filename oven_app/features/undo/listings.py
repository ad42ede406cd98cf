"""The changes of steps whose writes are not announced. Everything here blocks.

The disk is compared with the baseline whenever a step begins or ends. With no step open, a
difference is the user's. Otherwise it goes to an open step, as uncertain unless the step names it.
A step that leaves a job running stays open until the job ends, and names nothing meanwhile.

In a large workspace, only the paths that Linux reports are compared. The latest such step is then
*unchecked*: it stays open in the store, and gets the writes from before its end that nobody
reported, as uncertain. A full listing ends that, at the latest when the turn ends.
"""

import os
import time
from collections.abc import Callable, Collection
from typing import NamedTuple

from oven.host.creation_time import is_only_name_of_older_file
from oven.host.disk import remove_drafts_beside
from oven_app.features.undo.baseline import Baseline, Scope, Survey
from oven_app.features.undo.gaps import AFTER_KILL, MOVED_IN, NOT_WATCHED
from oven_app.features.undo.git import Git
from oven_app.features.undo.kill_time import KillTimeRecorder
from oven_app.features.undo.named import Named
from oven_app.features.undo.other_writers import Watch, file_events
from oven_app.features.undo.records import Limits
from oven_app.features.undo.scan import NoSnapshot, StopCheck
from oven_app.features.undo.store import SnapshotStore
from oven_app.features.undo.tree import Change, Tree, parents

# A snapshot checks the time far more often than this, so a longer silence was a suspension.
_MAX_SECONDS_BETWEEN_CHECKS = 1


class _Open(NamedTuple):
    paths: Collection[str]  # with none, the step may change any
    named: Named
    watches: dict[str, Watch]


class Listings:
    def __init__(
        self,
        tree: Tree,
        git: Git,
        store: SnapshotStore,
        limits: Limits,
        own: set[str],
        kill_time: KillTimeRecorder,
        is_announced: Callable[[str], bool],
        on_another: Callable[[str], None],
    ) -> None:
        self._tree, self._git, self._store = tree, git, store
        self._limits, self._own, self._kill_time = limits, own, kill_time
        self._is_announced, self._on_another = is_announced, on_another
        self._open_since = 0  # in the file system's time
        self.seconds_spent = 0.0  # on the latest snapshot
        self.start_afresh()

    def start_afresh(self) -> None:
        self._open: dict[str, _Open] = {}
        self.jobs: set[str] = set()  # the open steps whose calls have returned
        self._unchecked, self._unchecked_end = "", 0
        self._baseline = Baseline(self._tree, self._git, self._store, self._limits, self._own)
        self.digests, self.reports = self._baseline.digests, self._baseline.reports

    @property
    def has_baseline(self) -> bool:
        return bool(self._baseline.versions)

    @property
    def has_open_call(self) -> bool:
        return bool(self._open.keys() - self.jobs)

    def prepare(self, check_stop: StopCheck, likely: Collection[str] | None = None) -> list[str]:
        """Take a snapshot of everything, or raise `NoSnapshot`. Returns what it leaves out."""
        self._baseline.recheck_git_objects()
        self._sync(None, self._timed(check_stop), or_fail=True, likely=likely)
        return [f"{folder}/" for folder in self.left_out()]

    def left_out(self) -> list[str]:
        folders = self._baseline.left_out - self._own
        return sorted(folder for folder in folders if os.path.basename(folder) != ".git")

    def unreadable(self) -> list[str]:
        return sorted(path for path, v in self._baseline.versions.items() if v.is_unreadable)

    def too_large(self) -> list[str]:
        """Folders, then files."""
        versions = self._baseline.versions
        files = sorted(path for path, v in versions.items() if v.unsaved and not v.is_folder)
        paths = (path for path in self.left_out() + files if not versions[path].is_unreadable)
        return [f"{path}/" if versions[path].is_folder else path for path in paths]

    def begin(self, step: str, file: str | None, named: Named, check_stop: StopCheck) -> None:
        paths: list[str] = []
        left_out: list[str] = []
        if file:
            path = self._tree.relative(file)
            paths = [path, *(folder for folder in parents(path) if not self._tree.look(folder))]
        watches = self._watch(named)  # first, so that no write falls between this and the snapshot
        try:
            if file:
                self._sync(paths, check_stop)
            else:
                left_out = self.prepare(check_stop, named.writes)
            self._kill_time.start()
            with self._store.transaction():
                self._store.open_step(step, paths, named.to_text())
                for folder in left_out:
                    self._store.add_gap(step, folder, NOT_WATCHED)
            if not self.has_open_call:
                self._open_since = self._kill_time.mark_start()
        except BaseException:
            _stop(watches)
            raise
        self._open[step] = _Open(paths, named, watches)

    def end(self, step: str, exit_code: int | None = None) -> bool:
        """Whether the step has yet to be checked by a full listing."""
        paths, named, _ = self._open[step]
        if exit_code is not None:
            named.note_exit(exit_code)
        likely = None if step in self.jobs else named.writes  # no turn may follow a job's end
        try:
            return self._sync_at_end(paths or None, likely=likely) == "reported"
        finally:
            self.jobs.discard(step)
            _stop(self._open.pop(step).watches)

    def follow_job(self, step: str) -> None:
        """Opens a step again that has just ended."""
        with self._store.transaction():
            self._store.open_step(step, [])
        self.jobs.add(step)
        self._open[step] = _Open([], Named(), {})

    def check_later(self, step: str) -> None:
        """Opens a step again that has just ended. It takes over from the earlier one."""
        with self._store.transaction():
            self._store.close_step(self._unchecked)
            self._store.open_step(step, [], ended=(ended := time.time_ns()))
        self._unchecked, self._unchecked_end = step, ended

    def check(self) -> None:
        if self._unchecked:
            self._sync_at_end(None)

    def end_turn(self) -> None:
        try:
            self.check()
        finally:
            self.list_all_next_time()  # unreported writes between turns are the user's

    def list_all_next_time(self) -> None:
        self._baseline.trusts_reports = False

    def catch_up(self, steps: Collection[str] | None = None) -> None:
        """Record what has changed while any step was open, or one of these jobs."""
        if (self.jobs or self._unchecked) if steps is None else self.jobs.intersection(steps):
            self._sync_at_end(None)

    def overlook_changes(self) -> None:
        """What differs from the baseline now is no job's doing."""
        if self.jobs:
            with self._store.transaction():
                survey = self._baseline.survey(None, lambda: None, or_fail=False)
            self._baseline.accept(survey)

    def after_reversal(self, steps: Collection[str]) -> None:
        """Later changes go first to jobs that are not undone."""
        self.overlook_changes()
        self._open = dict(sorted(self._open.items(), key=lambda each: each[0] not in steps))

    def before_announced(self, path: str) -> None:
        """What an open step has done to the file so far comes before the write that is to come."""
        is_listed = self._baseline.watches(path)
        is_open = (path in step.paths if step.paths else is_listed for step in self._open.values())
        if any(is_open) or (is_listed and self._unchecked):
            self._sync([path], lambda: None)
        for step in self._open.values():
            if (watch := step.watches.get(path)) and not watch.writes_to_come:
                file_events().expect(watch, 1)

    def accept(self, change: Change) -> None:
        """A change that is recorded already must not be found again."""
        if self._open or self._unchecked:
            self._baseline.take_in(change)

    def finish_killed(self, steps: dict[str, list[str]], killed_at: int) -> None:
        for step, paths in steps.items():
            if ended := self._store.end_of_open(step):
                self._unchecked, self._unchecked_end = step, ended
            else:
                self._open[step] = _Open(paths, Named.from_text(self._store.named_by(step)), {})
        if steps:
            self._open_since = self._kill_time.marked_start()
            files = [path for paths in steps.values() for path in paths]
            remove_drafts_beside(map(self._tree.absolute, files))
            self._sync_at_end(files if all(steps.values()) else None, until=killed_at)

    def _watch(self, named: Named) -> dict[str, Watch]:
        watches = {
            path: file_events().watch(self._tree.absolute(path), writes, self._on_another)
            for path, writes in named.writes.items()
        }
        return {path: watch for path, watch in watches.items() if watch}

    def _timed(self, check_stop: StopCheck) -> StopCheck:
        limit, last = self._limits.undo_max_seconds, time.monotonic()
        self.seconds_spent = 0

        def check_time_too() -> None:
            nonlocal last
            check_stop()
            now = time.monotonic()
            self.seconds_spent += min(now - last, _MAX_SECONDS_BETWEEN_CHECKS)
            last = now
            if self.seconds_spent > limit:
                raise NoSnapshot(f"a snapshot of this folder takes over {limit:g} s")

        return check_time_too

    def _sync_at_end(
        self,
        paths: Collection[str] | None,
        until: int | None = None,
        likely: Collection[str] | None = None,
    ) -> Scope:
        try:
            return self._sync(paths, self._timed(lambda: None), until=until, likely=likely)
        except NoSnapshot as obstacle:
            # The step added too much to list. Its changes to older files can still be saved.
            self._sync(paths or list(self._baseline.versions), lambda: None, until=until)
            with self._store.transaction():
                for step in self._open:
                    self._store.add_gap(
                        step, "", f"new files were not recorded, because {obstacle}"
                    )
            if not paths:
                self._note_checked()
            return "given"

    def _sync(
        self,
        paths: Collection[str] | None,
        check_stop: StopCheck,
        *,
        or_fail: bool = False,
        until: int | None = None,
        likely: Collection[str] | None = None,
    ) -> Scope:
        with self._store.transaction():
            survey = self._baseline.survey(paths, check_stop, or_fail=or_fail, likely=likely)
            if (self._open or self._unchecked) and survey.changes:
                self._attribute(survey, until)
        self._baseline.accept(survey)
        if survey.scope == "all":
            self._note_checked()
        return survey.scope

    def _note_checked(self) -> None:
        if self._unchecked:
            with self._store.transaction():
                self._store.close_step(self._unchecked)
            self._unchecked = ""

    def _attribute(self, survey: Survey, until: int | None) -> None:
        moved_in, named_by = self._moved_in(survey), self._named_by(survey.changes)
        kept: list[Change] = []
        for change in survey.changes:
            step = named_by.get(change.path) or self._latest_that_could_make(change)
            if not step and survey.was_unreported(change, self._unchecked_end):
                step = self._unchecked if self._is_free(change.path) else None
            if not step:
                continue
            if until is not None and self._tree.changed_after(change.path, until):
                self._store.add_gap(step, change.path, AFTER_KILL)
            elif change.path in moved_in:
                self._store.add_gap(step, change.path, MOVED_IN)
            else:
                self._store.add_change(step, change)
                if change.path not in named_by:
                    self._store.add_uncertain(step, change.path)
                kept.append(change)
        self._baseline.copy_from_git(kept)

    def _named_by(self, changes: list[Change]) -> dict[str, str]:
        """The step for each path that it names, unless somebody else was seen to write there."""
        if watches := [watch for each in self._open.values() for watch in each.watches.values()]:
            file_events().conclude(watches)
        steps: dict[str, str] = {}
        for step, each in self._open.items():
            possible = [change for change in changes if self._could_make(each, change)]
            disturbed = {path for path, watch in each.watches.items() if watch.saw_another}
            explained = each.named.explained(possible, self._baseline.versions) - disturbed
            steps |= dict.fromkeys(explained, step)
        return steps

    def _latest_that_could_make(self, change: Change) -> str | None:
        steps = sorted(self._open.items(), key=lambda each: each[0] not in self.jobs)[::-1]
        return next((step for step, each in steps if self._could_make(each, change)), None)

    def _is_free(self, path: str) -> bool:
        return path not in self._own and not self._is_announced(path)

    def _could_make(self, step: _Open, change: Change) -> bool:
        if not self._is_free(change.path):
            return False
        if step.paths:
            return change.path in step.paths
        return bool(change.before) or self._baseline.watches(change.path)

    def _moved_in(self, survey: Survey) -> set[str]:
        """Files that look new but came from where no snapshot looks. Undo must not delete them."""
        older = {
            path: after
            for path, before, after in survey.changes
            if after and after.digest
            if not (before and (before.unsaved or before.inode == after.inode))
            if is_only_name_of_older_file(self._tree.absolute(path), self._open_since)
        }
        if not older:
            return set()
        known = self._baseline.versions.values()
        inodes, digests = {v.inode for v in known}, {v.digest for v in known}
        return {p for p, v in older.items() if v.inode not in inodes and v.digest not in digests}


def _stop(watches: dict[str, Watch]) -> None:
    for watch in watches.values():
        file_events().stop(watch)
