"""Which step changed which file. Everything here blocks, and needs `lock`.

There are two ways to know. Writes that are announced go to the `WriteLog`. For other steps,
`Listings` compares the workspace before and after. Both save to one store.
"""

import os
import threading
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from oven.host.disk import remove_drafts_beside
from oven_app.extensions.services import Write
from oven_app.features.undo.disturbed import DisturbedFiles
from oven_app.features.undo.gaps import AFTER_KILL, NOT_RECORDED
from oven_app.features.undo.git import Git
from oven_app.features.undo.git_state import Repository, Watch, repository_of
from oven_app.features.undo.kill_time import KillTimeRecorder
from oven_app.features.undo.listings import Listings
from oven_app.features.undo.named import Named
from oven_app.features.undo.pending import MANY_NEW
from oven_app.features.undo.records import MB, Limits
from oven_app.features.undo.scan import StopCheck
from oven_app.features.undo.store import SnapshotStore
from oven_app.features.undo.tree import Change, Tree, is_in
from oven_app.features.undo.writes import WriteLog


class Journal:
    def __init__(
        self, folder: Path, workspace: str, home: Path, limits: Limits, search_path: str
    ) -> None:
        self.lock = threading.Lock()
        self.is_closed = False
        self.tree = Tree(workspace, limits.undo_max_file_mb * MB)
        self.store = SnapshotStore(folder)
        self.git = Git(workspace, folder / "git", search_path)
        self._max_bytes = limits.undo_max_mb * MB
        self._kill_time = KillTimeRecorder(folder)
        self._disturbed = DisturbedFiles(folder)
        # oven's own files, should they be in the workspace.
        self._own = {self.tree.relative(str(path)) for path in (home, folder.parent.resolve())}
        self._ended: dict[str, str] = {}  # still open in the store; each with its gap, if any
        self._search_path, self._repository = search_path, repository_of(workspace, search_path)
        self._watches: dict[str, Watch] = {}  # of the repository, for each running step
        self._writes = WriteLog(
            self.tree,
            self.git,
            self.store,
            self._max_bytes / 2,
            lambda c: self.listings.accept(c),
            self._disturbed.add,
        )
        self.listings: Listings = Listings(
            self.tree,
            self.git,
            self.store,
            limits,
            self._own,
            self._kill_time,
            self._writes.is_pending,
            self._disturbed.add,
        )
        if self.store.open_steps() or self.listings.has_baseline:
            self._finish_killed_steps()
        self._disturbed.clear()

    def cover(self, added: tuple[str, ...]) -> None:
        """Not while a call is listed, to which all that is in a new folder would look new."""
        if added != self.tree.added and not self.listings.has_open_call:
            self.listings.catch_up()
            self.tree.added = added
            self.git.add_folders(added)
            self.listings.list_all_next_time()
            self.listings.overlook_changes()

    def catch_up(self, steps: Collection[str] | None = None) -> None:
        """Record what running jobs, or those of these steps, have changed so far."""
        self._settle(steps)
        self.listings.catch_up(steps)

    def _settle(self, steps: Collection[str] | None = None) -> None:
        with self.store.transaction():
            self._writes.settle(steps)

    def repository(self) -> Repository | None:
        if not (self._repository and os.path.exists(self._repository.path_of("HEAD"))):
            self._repository = repository_of(self.tree.root, self._search_path)
        return self._repository

    # Steps that are known by listings

    def begin(self, step: str, file: str | None, named: Named, check_stop: StopCheck) -> None:
        """Open a step that changes this file, or any."""
        with self.store.transaction():
            self.store.add_step(step, self.tree.root)
        self._settle()
        self.listings.begin(step, file, named, check_stop)
        if not file and (repository := self.repository()):
            self._watches[step] = Watch(repository, named.commits, is_announced=False)

    def end(self, step: str, exit_code: int | None = None, *, leaves_job: bool = False) -> None:
        """With `leaves_job`, `end_job` follows."""
        with self._ending(step):
            try:
                self._settle()
            finally:
                is_unchecked = self.listings.end(step, exit_code)
                with self.store.transaction():
                    self._note_git(step)
        if leaves_job:
            self.listings.follow_job(step)
        elif is_unchecked:
            self.listings.check_later(step)

    def end_job(self, step: str) -> None:
        if step in self.listings.jobs:
            self.end(step)

    # Steps whose writes are announced

    def begin_announced(self, step: str) -> None:
        self._kill_time.start()
        with self.store.transaction():
            self.store.add_step(step, self.tree.root)
            self.store.open_step(step, None)
        self._writes.start(step)

    def begin_command(self, step: str) -> None:
        self.listings.catch_up()
        self.begin_announced(step)
        if repository := self.repository():
            self._watches[step] = Watch(repository, None, is_announced=True)

    def may_record(self, step: str, write: Write) -> bool:
        """Needs no lock, so that writes elsewhere, and those of an install, hardly wait."""
        if watch := self._watches.get(step):
            watch.see(write)
        return any(
            not (self.tree.is_outside(path) or self._writes.has_left_out(step, path))
            and not any(is_in(path, own) for own in self._own)
            for path in map(self.tree.relative, filter(None, (write.path, write.source)))
        )

    def before_write(self, step: str, write: Write) -> None:
        path, source = self.tree.relative(write.path), self.tree.relative(write.source)
        with self.store.transaction():
            self._writes.before(step, write._replace(path=path, source=source))

    def command_returned(self, step: str) -> None:
        """It may have left a job running."""
        with self.store.transaction():
            self._writes.settle([step])
            self._note_git(step)

    def end_announced(self, step: str) -> None:
        with self._ending(step), self.store.transaction():
            self._writes.finish(step)

    def before_tool_write(self, step: str, file: str) -> str:
        """Returns the path that will change."""
        path = self.tree.relative(os.path.realpath(file))
        self.listings.before_announced(path)
        self.begin_announced(step)
        with self.store.transaction():
            self._writes.before_tool_write(step, path)
        return path

    def disown(self, path: str) -> None:
        """The write was refused, so what has changed there is somebody else's."""
        with self.store.transaction():
            self._writes.forget(path)

    def after_tool_write(self, step: str, path: str, data: bytes | None) -> None:
        """Without `data`, the write failed."""
        with self._ending(step), self.store.transaction():
            try:
                if data is not None:
                    self._writes.after_tool_write(step, path, data)
            finally:
                self._writes.finish(step)

    # Ending

    def add_gap(self, step: str, reason: str) -> None:
        with self.store.transaction():
            self.store.add_gap(step, "", reason)

    def close(self) -> None:
        """Keeps only the files that steps changed."""
        try:
            for step in self._writes.running():
                self.end_announced(step)
            for step in list(self.listings.jobs):
                self.end(step)
            self.listings.check()
            self._close_ended_steps()  # to an open step without a baseline, every file looks new
            with self.store.transaction():
                self.store.drop_baseline()
        finally:
            self.abandon()

    def abandon(self) -> None:
        self.is_closed = True
        self._writes.abandon()
        self.listings.reports.close()
        for watch in self._watches.values():
            watch.close()
        self._kill_time.stop()
        self.store.close()

    @contextmanager
    def _ending(self, step: str) -> Iterator[None]:
        self._ended[step] = NOT_RECORDED
        try:
            yield
            self._ended[step] = ""
        finally:
            self._close_ended_steps()
        with self.store.transaction():
            self.store.shrink(self._max_bytes)

    def _close_ended_steps(self) -> None:
        """On a full disk this fails, and is made up for later."""
        with self.store.transaction():
            for step, gap in self._ended.items():
                self.store.close_step(step)
                if gap:
                    self.store.add_gap(step, "", gap)
        self._ended.clear()

    def _note_git(self, step: str) -> None:
        if watch := self._watches.pop(step, None):
            with closing(watch):
                self.store.add_git_changes(step, watch.changes())

    def _finish_killed_steps(self) -> None:
        steps, killed_at = self.store.open_steps(), self._kill_time.killed_at()
        here = {step: paths for step, folder, paths in steps if folder == self.tree.root}
        pending = [row for row in self.store.pending() if row[0] in here]
        remove_drafts_beside(self.tree.absolute(path) for _, path, _ in pending)
        with self.store.transaction():
            for step, path, before in pending:
                after, data = self.tree.version(path)
                if after == before:
                    continue
                if self.tree.changed_after(path, killed_at):
                    self.store.add_gap(step, path, AFTER_KILL)
                    continue
                if after and after.digest:
                    self.store.put(after.digest, data)
                self.store.add_change(step, Change(path, before, after))
            if sum(not before for _, _, before in pending) >= MANY_NEW:
                self.store.add_gap(
                    pending[-1][0], "", "the last new files of a step that was killed"
                )
            self.store.drop_all_pending()
        listed = {step: paths for step, paths in here.items() if paths is not None}
        self.listings.finish_killed(listed, killed_at)
        disturbed = self._disturbed.read()
        with self.store.transaction():
            for step, change in self.store.changes(here):
                if self.tree.absolute(change.path) in disturbed:
                    self.store.add_uncertain(step, change.path)
            for step, _, _ in steps:
                if step not in here:
                    self.store.add_gap(step, "", "oven was killed in the middle of a step")
                self.store.close_step(step)
            self.store.drop_baseline()
        self.listings.start_afresh()
