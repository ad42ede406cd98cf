"""Learning from Linux which folders have gained or lost an entry, without looking at each."""

import ctypes
import os
import struct
import sys
import weakref
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

_MOVED_OR_MADE_OR_DELETED = 0x40 | 0x80 | 0x100 | 0x200
_WRITTEN_OR_CLOSED = 0x2 | 0x8  # a write through a mapping shows only when that ends
_ATTRIBUTES, _OVERFLOW, _GONE, _IS_FOLDER = 0x4, 0x4000, 0x8000, 0x40000000
_ONLY_REAL_FOLDERS = 0x01000000 | 0x02000000
_EVENT = struct.Struct("iIII")
# On the others, such as NFS or a virtual machine's share, a change from elsewhere goes unreported.
_LOCAL = ("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay")


class Overflow(Exception):
    """Changes were lost."""


class Change(NamedTuple):
    folder: str
    file: str  # its name; empty if the change concerns a folder


class Watcher:
    """Raises `OSError` where there is no inotify."""

    def __init__(self, *, with_writes: bool = False) -> None:
        if sys.platform != "linux":
            raise OSError("inotify needs Linux")
        with open("/proc/sys/fs/inotify/max_user_watches") as limit:
            self._room = int(limit.read()) // 4  # editors and build tools need theirs
        with open("/proc/self/mountinfo", errors="replace") as table:
            rows = [(line.split()[2], line.partition(" - ")[2].split()[0]) for line in table]
        remote = (number.split(":") for number, kind in rows if kind not in _LOCAL)
        self._remote = {os.makedev(int(major), int(minor)) for major, minor in remote}
        self._libc = ctypes.CDLL(None)
        self._descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._descriptor < 0:
            raise OSError("no inotify instance is left")
        weakref.finalize(self, os.close, self._descriptor).atexit = False
        self._folders: dict[int, str] = {}
        self._events = _MOVED_OR_MADE_OR_DELETED | _ATTRIBUTES
        self._events |= _WRITTEN_OR_CLOSED if with_writes else 0

    def watch(self, folder: str, device: int) -> int | None:
        """The watch's number; None if the folder cannot be watched."""
        if device in self._remote or len(self._folders) >= self._room:
            return None
        events = self._events | _ONLY_REAL_FOLDERS
        number: int = self._libc.inotify_add_watch(self._descriptor, os.fsencode(folder), events)
        if number < 0:
            return None
        self._folders[number] = folder
        return number

    def forget(self, number: int, folder: str) -> None:
        if self._folders.get(number) == folder:  # a folder that was moved keeps its number
            del self._folders[number]
            self._libc.inotify_rm_watch(self._descriptor, number)

    def changes(self) -> Iterator[Change]:
        """Since the last call."""
        with suppress(BlockingIOError):
            while True:
                events, start = os.read(self._descriptor, 65_536), 0
                while start < len(events):
                    number, kind, _, size = _EVENT.unpack_from(events, start)
                    start += _EVENT.size + size
                    if kind & _OVERFLOW:
                        raise Overflow
                    if folder := self._folders.get(number):
                        name = b"" if kind & _IS_FOLDER else events[start - size : start]
                        yield Change(folder, os.fsdecode(name.rstrip(b"\0")))
                    if kind & _GONE:
                        self._folders.pop(number, None)
