"""Noticing that a file was written more often than the agent's own calls explain.

inotify says that a file was written, but not by whom. Counting makes up for that.
"""

import ctypes
import os
import select
import struct
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache

from attrs import define

from oven_app.features.undo.in_use import open_for_writing

# From <sys/inotify.h>.
_MODIFY, _CLOSE_WRITE, _MOVED_FROM, _MOVED_TO, _OVERFLOW = 0x2, 0x8, 0x40, 0x80, 0x4000
_EVENT = struct.Struct("iIII")
_PAUSE_SECONDS = 0.02

_libc = ctypes.CDLL(None)


@define(eq=False)
class Watch:
    """A write is an opening for writing, up to its close, or a rename onto the file."""

    path: str
    folder: int
    name: bytes
    on_another: Callable[[str], None]  # gets the path, on any thread
    writes_to_come: int = 0
    saw_another: bool = False
    saw_a_change: bool = False  # with no write to explain it; setting the time looks the same

    def note_another(self) -> None:
        if not self.saw_another:
            self.saw_another = True
            self.on_another(self.path)


class _Inotify:
    def __init__(self) -> None:
        start = getattr(_libc, "inotify_init1", lambda _: -1)
        self._descriptor = start(os.O_NONBLOCK | os.O_CLOEXEC)
        self._lock = threading.RLock()
        self._watches: dict[int, dict[bytes, list[Watch]]] = {}
        if self._descriptor >= 0:
            threading.Thread(target=self._keep_up, name="oven file events", daemon=True).start()

    def watch(
        self, path: str, writes_to_come: int, on_another: Callable[[str], None]
    ) -> Watch | None:
        """None if there is no such folder, no inotify, or no room in it."""
        if self._descriptor < 0:
            return None
        folder, name = os.path.split(os.fsencode(path))
        with self._lock:
            self._catch_up()
            # The kernel merges equal events that are adjacent. `_MOVED_FROM` parts two renames.
            events = _MODIFY | _CLOSE_WRITE | _MOVED_FROM | _MOVED_TO
            if (number := _libc.inotify_add_watch(self._descriptor, folder, events)) < 0:
                return None
            watch = Watch(path, number, name, on_another, writes_to_come)
            self._watches.setdefault(number, {}).setdefault(name, []).append(watch)
            return watch

    def expect(self, watch: Watch, writes: int) -> None:
        with self._lock:
            watch.writes_to_come += writes

    def take_expected(self, watch: Watch) -> int:
        """For a file that is renamed while it is open, and will be closed under its new name."""
        with self._lock:
            self._catch_up()
            writes, watch.writes_to_come = watch.writes_to_come, 0
            return writes

    def stop(self, watch: Watch) -> None:
        with self._lock:
            names = self._watches[watch.folder]
            names[watch.name].remove(watch)
            if not names[watch.name]:
                del names[watch.name]
            if not names:
                del self._watches[watch.folder]
                _libc.inotify_rm_watch(self._descriptor, watch.folder)

    def conclude(self, watches: Collection[Watch]) -> None:
        """Bring `saw_another` up to date, also for a writer that has not closed the file yet."""
        self._catch_up()
        if changed := [watch for watch in watches if watch.saw_a_change and not watch.saw_another]:
            held = open_for_writing({watch.path for watch in changed})
            with self._lock:
                self._catch_up()  # or it may have closed it just now
                for watch in changed:
                    if watch.path in held:
                        watch.note_another()
                    watch.saw_a_change = False

    def _catch_up(self) -> None:
        with self._lock, suppress(BlockingIOError):
            while self._descriptor >= 0:
                data, offset = os.read(self._descriptor, 16_384), 0
                while offset < len(data):
                    folder, event, _, size = _EVENT.unpack_from(data, offset)
                    offset += _EVENT.size + size
                    self._count(folder, data[offset - size : offset].rstrip(b"\0"), event)

    def _count(self, folder: int, name: bytes, event: int) -> None:
        if event & _OVERFLOW:
            for names in self._watches.values():
                for watch in (watch for watches in names.values() for watch in watches):
                    watch.note_another()
        if event & _MOVED_FROM:
            return
        for watch in self._watches.get(folder, {}).get(name, ()):
            if event & _MODIFY:
                watch.saw_a_change |= not watch.writes_to_come
            elif watch.writes_to_come:
                watch.writes_to_come -= 1
            else:
                watch.note_another()

    def _keep_up(self) -> None:
        """The kernel's queue is short, and a job may write for hours."""
        events = select.poll()
        events.register(self._descriptor, select.POLLIN)
        while events.poll():
            self._catch_up()
            time.sleep(_PAUSE_SECONDS)


_of_process = cache(lambda pid: _Inotify())
_making = threading.Lock()  # `cache` lets two threads make one each


def file_events() -> _Inotify:
    """One for all sessions of a process: a user may have only 128, and closing one is slow."""
    with _making:
        return _of_process(os.getpid())
