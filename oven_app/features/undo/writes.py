"""The changes of steps whose writes are announced, by the sandbox or by a file tool.

Everything here blocks, and needs a transaction.
"""

import os
import stat
from collections.abc import Callable, Collection, Iterator
from functools import partial

from oven_app.extensions.services import Write
from oven_app.features.undo import scan
from oven_app.features.undo.coverage import Coverage
from oven_app.features.undo.gaps import NOT_WATCHED
from oven_app.features.undo.git import Git
from oven_app.features.undo.other_writers import file_events
from oven_app.features.undo.pending import PendingPaths, Step, has_one_author
from oven_app.features.undo.store import SnapshotStore
from oven_app.features.undo.tree import Change, Stamp, Tree, Version, digest_of, is_in, parents


class WriteLog:
    def __init__(
        self,
        tree: Tree,
        git: Git,
        store: SnapshotStore,
        room: float,
        on_change: Callable[[Change], None],
        on_another: Callable[[str], None],
    ) -> None:
        self._tree, self._git, self._store = tree, git, store
        self._room, self._paths = room, PendingPaths(tree, store, room, on_change, on_another)
        self._running, self._pending = self._paths.running, self._paths.entries
        self._names_of: dict[int, set[str]] = {}  # the hard links that steps made, by inode

    def start(self, step: str) -> None:
        self._running[step] = Step(
            step, Coverage(self._tree, self._git, partial(self._leave_out, step)), self._room
        )

    def finish(self, step: str) -> None:
        """Nothing of the step is running any more."""
        if ended := self._running.pop(step, None):
            ended.is_writing_tool = False
        self.settle([step])

    def is_pending(self, path: str) -> bool:
        return path in self._pending

    def forget(self, path: str) -> None:
        self._paths.forget(path)

    def has_left_out(self, step: str, path: str) -> bool:
        running = self._running.get(step)
        return running is not None and running.coverage.has_left_out(path)

    def running(self) -> list[str]:
        return list(self._running)

    def settle(self, steps: Collection[str] | None = None) -> None:
        """Record what these steps, or all, have changed so far."""
        entries = [(path, e) for path, e in self._pending.items() if not e.step.is_writing_tool]
        self._paths.settle([path for path, e in entries if steps is None or e.step.name in steps])

    def abandon(self) -> None:
        for entry in self._pending.values():
            if entry.watch:
                file_events().stop(entry.watch)
        self._pending.clear()

    # File tools

    def before_tool_write(self, name: str, path: str) -> None:
        self._running[name].is_writing_tool = True
        missing = [folder for folder in parents(path) if not self._tree.look(folder)]
        for each in (*reversed(missing), path):
            self._paths.hold(self._running[name], each)

    def after_tool_write(self, name: str, path: str, data: bytes) -> None:
        """The change ends at these bytes, whatever somebody has saved since."""
        entry, stamp = self._pending.get(path), self._tree.look(path)
        if entry and entry.step.name == name and stamp and len(data) <= self._tree.max_file_bytes:
            after = Version(stamp.mode, digest_of(data), stamp.inode)
            self._store.put(after.digest, data)
            entry.outcomes, entry.is_certain = (after,), True
            self._paths.record(path, entry, after)

    # Commands

    def before(self, name: str, write: Write) -> None:
        """The paths are relative, or absolute if they are outside the workspace."""
        if name not in self._running:  # a wrapper runs the call a second time
            self.start(name)
        step, (kind, path, source, flags) = self._running[name], write
        stamp = self._tree.stamp(path)
        if stamp and (kind in ("make", "link") or flags & os.O_EXCL):
            return
        if kind in ("move", "swap"):
            self._move(step, source, path, both_ways=kind == "swap")
        elif not self._covers(step, path, stamp):
            return
        elif kind in ("make", "link"):
            self._paths.hold(step, path, writes=0)
            if (
                source
                and (linked := self._tree.stamp(source))
                and not self._tree.is_outside(source)
            ):
                self._names_of.setdefault(linked.inode, set()).update((source, path))
        elif not stamp:
            if flags & os.O_CREAT and os.path.isdir(self._tree.absolute(os.path.dirname(path))):
                self._paths.hold(step, path, writes=1)
        elif kind == "remove":
            entry = self._paths.hold(step, path)
            entry.outcomes, entry.inode = (*entry.outcomes, None), 0
        elif kind == "chmod" or not stamp.is_folder:
            entry = self._paths.hold(step, path, writes=1 if kind == "open" else 0)
            entry.sets_mode |= kind == "chmod"
            for other in self._names_of.get(stamp.inode, set()) - {path}:
                if (same := self._tree.look(other)) and same.inode == stamp.inode:
                    self._paths.hold(step, other, writes=0).sets_mode |= kind == "chmod"

    def _move(self, step: Step, source: str, target: str, *, both_ways: bool) -> None:
        if source == target or not (stamp := self._tree.stamp(source)):
            return
        replaced = self._tree.stamp(target)
        if not (stamp.is_folder or both_ways or self._gets_no_copy(step, source, stamp)):
            self._move_file(step, source, target, stamp)
            return
        is_free = not replaced or (
            replaced.is_folder == stamp.is_folder and not self._tree.entries(target)
        )
        if not (is_free or both_ways):
            return  # it will fail
        inside = [path for path in self._pending if is_in(path, source) or is_in(path, target)]
        self._paths.settle(inside)
        for path in inside:
            self._paths.forget(path)
        ways = [(source, target), (target, source)] if both_ways else [(source, target)]
        outcomes: dict[str, Version | None] = {}
        arrivals: dict[str, Version | None] = {}
        for start, end in ways:
            for path, each, is_whole in self._movable(step, start):
                version = self._tree.unsaved(path, each) if is_whole else None
                if self._covers(step, path, each, as_a_whole=is_whole):
                    entry = self._paths.hold(step, path, known=version)
                    version, outcomes[path] = entry.before, None
                arrival = end + path.removeprefix(start)
                if self._covers(step, arrival, None, as_a_whole=is_whole):
                    arrivals[arrival] = version or self._tree.read(path, each)[0]
                    self._names_of.get(each.inode, set()).add(arrival)
        for path, outcome in (outcomes | arrivals).items():
            self._paths.hold(step, path).outcomes += (outcome,)

    def _move_file(self, step: Step, source: str, target: str, stamp: Stamp) -> None:
        still_open, is_certain = 0, True
        if self._covers(step, source, stamp):
            moved = self._paths.hold(step, source, writes=0)
            if moved.watch:
                still_open = file_events().take_expected(moved.watch)
            is_certain, moved.inode = has_one_author(moved, stamp.inode), 0
            moved.outcomes += (None,)
        if self._covers(step, target, self._tree.stamp(target)):
            entry = self._paths.hold(step, target, writes=1 + still_open)
            entry.sets_mode = True
            entry.is_certain &= is_certain
            entry.inode = 0 if self._tree.is_outside(source) else stamp.inode
            self._names_of.get(stamp.inode, set()).add(target)

    def _movable(self, step: Step, top: str) -> Iterator[tuple[str, Stamp, bool]]:
        """What a move takes along, and for each whether it is better moved back than copied."""
        waiting = (
            {top: stamp}
            if not self._tree.is_outside(top) and (stamp := self._tree.stamp(top))
            else {}
        )
        while waiting:
            path, stamp = waiting.popitem()
            is_whole = self._gets_no_copy(step, path, stamp)
            yield path, stamp, is_whole
            if stamp.is_folder and not is_whole:
                waiting |= self._tree.entries(path)

    def _gets_no_copy(self, step: Step, path: str, stamp: Stamp) -> bool:
        if not stat.S_ISLNK(stamp.mode) and not os.access(self._tree.absolute(path), os.R_OK):
            return True
        if not stamp.is_folder:
            return stamp.size > min(self._tree.max_file_bytes, step.room)
        is_repository = os.path.basename(path) == ".git"
        return is_repository or not scan.holds_little(self._tree, path, lambda: None)

    def _covers(
        self, step: Step, path: str, stamp: Stamp | None, *, as_a_whole: bool = False
    ) -> bool:
        if (entry := self._pending.get(path)) and entry.step is step:
            return True
        return step.coverage.covers(path, stamp, as_a_whole=as_a_whole)

    def _leave_out(self, step: str, folder: str) -> None:
        """Also what it has changed there so far: half an install undone is worse than none."""
        for path, entry in list(self._pending.items()):
            if entry.step.name == step and is_in(path, folder) and not entry.is_moved_whole:
                self._paths.forget(path)
        self._store.drop_changes_in(step, folder)
        self._store.add_gap(step, f"{folder}/", NOT_WATCHED)
