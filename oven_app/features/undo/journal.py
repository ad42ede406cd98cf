"""Which step changed which file. Everything here blocks, and one thread uses it at a time.

The disk is compared with the baseline whenever a step begins or ends. A difference belongs to
the latest open step that could have made it. With none open, it is the user's.
"""

import os
import time
from collections.abc import Collection
from pathlib import Path

from oven.host.disk import remove_drafts_beside
from oven_app.features.undo.baseline import Baseline, Survey
from oven_app.features.undo.creation_time import is_only_name_of_older_file
from oven_app.features.undo.git import Git
from oven_app.features.undo.kill_time import KillTimeRecorder
from oven_app.features.undo.records import MB, Limits
from oven_app.features.undo.scan import NoSnapshot, StopCheck
from oven_app.features.undo.store import SnapshotStore
from oven_app.features.undo.tree import Change, Tree, parents

NOT_WATCHED = "not looked into"
NO_COPY = "no copy: too large, unreadable or lost"
MOVED_IN = "moved here from a place that has no copy"
NOT_RECORDED = "the changes of a step could not be saved"
AFTER_KILL = "changed after oven was killed, or at an unknown time"


class Journal:
    def __init__(
        self, folder: Path, workspace: str, home: Path, limits: Limits, search_path: str
    ) -> None:
        self.tree = Tree(workspace, limits.undo_max_file_mb * MB)
        self.store = SnapshotStore(folder)
        self._limits = limits
        self._git = Git(workspace, folder / "git", search_path)
        self._kill_time = KillTimeRecorder(folder)
        # oven's own files, should they be in the workspace.
        self._own = {self.tree.relative(str(path)) for path in (home, folder.parent.resolve())}
        self._open: dict[str, Collection[str]] = {}  # a step with no paths may change any
        self._ended: dict[str, str] = {}  # still open in the store; each with its gap, if any
        self._open_since = 0  # in the file system's time
        self._baseline = self._new_baseline()
        if self._baseline.versions or self.store.open_steps():
            self._finish_killed_steps()

    def prepare(self, check_stop: StopCheck) -> list[str]:
        """Take a snapshot of everything, or raise `NoSnapshot`. Returns what it leaves out."""
        self._baseline.recheck_git_objects()
        self._sync(None, self._timed(check_stop), or_fail=True)
        return [f"{folder}/" for folder in self.left_out()]

    def left_out(self) -> list[str]:
        folders = self._baseline.left_out - self._own
        return sorted(folder for folder in folders if os.path.basename(folder) != ".git")

    def uncopied(self) -> list[str]:
        versions = self._baseline.versions.items()
        return sorted(path for path, v in versions if v.unsaved and not v.is_folder)

    def begin(self, step: str, file: str | None, check_stop: StopCheck) -> None:
        """Open a step that changes this file, or any."""
        with self.store.transaction():
            self.store.add_step(step)
        paths: list[str] = []
        left_out: list[str] = []
        if file:
            path = self.tree.relative(file)
            paths = [path, *(folder for folder in parents(path) if not self.tree.look(folder))]
            self._sync(paths, check_stop)
        else:
            left_out = self.prepare(check_stop)
        self._kill_time.start()
        with self.store.transaction():
            self.store.open_step(step, self.tree.root, paths)
            for folder in left_out:
                self.store.add_gap(step, folder, NOT_WATCHED)
        if not self._open:
            self._open_since = self._kill_time.mark_start()
        self._open[step] = paths

    def end(self, step: str) -> None:
        self._ended[step] = NOT_RECORDED
        try:
            self._sync_at_end(self._open[step] or None)
            self._ended[step] = ""
        finally:
            del self._open[step]
            self._close_ended_steps()
        with self.store.transaction():
            self.store.shrink(self._limits.undo_max_mb * MB)

    def add_gap(self, step: str, reason: str) -> None:
        with self.store.transaction():
            self.store.add_gap(step, "", reason)

    def close(self) -> None:
        """Keeps only the files that steps changed."""
        try:
            self._close_ended_steps()  # to an open step without a baseline, every file looks new
            with self.store.transaction():
                self.store.drop_baseline()
        finally:
            self.abandon()

    def abandon(self) -> None:
        self._kill_time.stop()
        self.store.close()

    def _close_ended_steps(self) -> None:
        """On a full disk this fails, and is made up for later."""
        with self.store.transaction():
            for step, gap in self._ended.items():
                self.store.close_step(step)
                if gap:
                    self.store.add_gap(step, "", gap)
        self._ended.clear()

    def _new_baseline(self) -> Baseline:
        return Baseline(self.tree, self._git, self.store, self._limits, self._own)

    def _timed(self, check_stop: StopCheck) -> StopCheck:
        seconds = self._limits.undo_max_seconds
        deadline = time.monotonic() + seconds

        def check_time_too() -> None:
            check_stop()
            if time.monotonic() > deadline:
                raise NoSnapshot(f"a snapshot of this folder takes over {seconds:g} s")

        return check_time_too

    def _sync_at_end(self, paths: Collection[str] | None, until: int | None = None) -> None:
        try:
            self._sync(paths, self._timed(lambda: None), until=until)
        except NoSnapshot as obstacle:
            # The step added too much to list. Its changes to older files can still be saved.
            self._sync(paths or list(self._baseline.versions), lambda: None, until=until)
            for step in self._open:
                self.add_gap(step, f"new files were not recorded, because {obstacle}")

    def _sync(
        self,
        paths: Collection[str] | None,
        check_stop: StopCheck,
        *,
        or_fail: bool = False,
        until: int | None = None,
    ) -> None:
        with self.store.transaction():
            survey = self._baseline.survey(paths, check_stop, or_fail=or_fail)
            if self._open:
                self._attribute(survey, until)
        self._baseline.accept(survey)

    def _attribute(self, survey: Survey, until: int | None) -> None:
        owned = [(step, change) for change in survey.changes if (step := self._owner(change))]
        moved_in = self._moved_in(survey)
        kept: list[Change] = []
        for step, change in owned:
            if until is not None and self._is_later(change.path, survey, until):
                self.store.add_gap(step, change.path, AFTER_KILL)
            elif change.path in moved_in:
                self.store.add_gap(step, change.path, MOVED_IN)
            else:
                self.store.add_change(step, change)
                kept.append(change)
        self._baseline.copy_from_git(kept)

    def _owner(self, change: Change) -> str | None:
        if change.path in self._own:
            return None
        watched = change.before or self._baseline.watches(change.path)
        for step, paths in reversed(self._open.items()):
            if change.path in paths or (watched and not paths):
                return step
        return None

    def _moved_in(self, survey: Survey) -> set[str]:
        """Files that look new but came from where no snapshot looks. Undo must not delete them."""
        older = {
            path: after
            for path, before, after in survey.changes
            if after and after.digest
            if not (before and (before.unsaved or before.inode == after.inode))
            if is_only_name_of_older_file(self.tree.absolute(path), self._open_since)
        }
        if not older:
            return set()
        known = self._baseline.versions.values()
        inodes, digests = {v.inode for v in known}, {v.digest for v in known}
        return {p for p, v in older.items() if v.inode not in inodes and v.digest not in digests}

    def _is_later(self, path: str, survey: Survey, moment: int) -> bool:
        """A deletion has no time. It counts as the step's, as restoring it loses nothing."""
        if stamp := survey.stamps[path]:
            return stamp.changed > moment and not (moment and stamp.is_folder)
        return not moment

    def _finish_killed_steps(self) -> None:
        steps = self.store.open_steps()
        self._open = {step: paths for step, folder, paths in steps if folder == self.tree.root}
        if self._open:
            self._open_since = self._kill_time.marked_start()
            whole = not all(self._open.values())
            named = [path for paths in self._open.values() for path in paths]
            remove_drafts_beside(map(self.tree.absolute, named))
            self._sync_at_end(None if whole else named, until=self._kill_time.killed_at())
        with self.store.transaction():
            for step, _, _ in steps:
                if step not in self._open:
                    self.store.add_gap(step, "", "oven was killed in the middle of a step")
                self.store.close_step(step)
            self.store.drop_baseline()
        self._open = {}
        self._baseline = self._new_baseline()
