"""Turning the calls that wait at the filter into `Write`s. Everything here blocks."""

import ctypes
import errno
import io
import logging
import os
import select
import sys
from collections.abc import Sequence
from contextlib import suppress

from oven_app.extensions.services import Write, WriteObserver
from oven_app.features.sandbox.recorder import seccomp
from oven_app.features.sandbox.recorder.calls import Call, PathArgument

log = logging.getLogger(__name__)

_AT_FDCWD = -100
_RENAME_NOREPLACE, _RENAME_EXCHANGE = 1, 2
_MAX_PATH_BYTES, _MAX_LINKS = 4_096, 40
_OWN_FOLDERS = ("/proc/self/", "/proc/thread-self/")
# The caller is gone, or its arguments are such that its call will fail.
_NO_WRITE = (errno.ENOENT, errno.ESRCH, errno.EIO, errno.ELOOP, errno.EINVAL)


def listen(file: io.FileIO, observers: Sequence[WriteObserver]) -> None:
    """Returns when the last process has ended. Were oven killed, their writes would fail."""
    listener, machine = file.fileno(), seccomp.this_machine()
    calls = machine.calls()
    is_setting_up = True
    events = select.poll()
    events.register(listener, select.POLLIN)

    def missed(why: str) -> None:
        for observer in observers:
            observer.missed(why)

    with file:
        while events.poll()[0][1] != select.POLLHUP:
            if not (waiting := seccomp.receive(listener)):
                continue
            try:
                if is_setting_up := is_setting_up and _is_set_up_call(waiting):
                    continue
                if waiting.arch != machine.audit_arch:
                    missed("a 32-bit program made them")
                elif write := _describe(waiting, *calls[waiting.number]):
                    for observer in observers:
                        observer.before(write)
            except OSError as error:
                if error.errno not in _NO_WRITE:
                    missed(f"a process could not be examined ({error.strerror})")
            except Exception:  # the command must not hang or fail over a fault of oven's
                log.exception("recording a write failed")
                missed("of a fault in oven")
            finally:
                seccomp.let_through(listener, waiting)
    for observer in observers:
        observer.ended()


def _is_set_up_call(waiting: seccomp.Notification) -> bool:
    """Entering the sandbox takes several, and they are not worth a closer look."""
    with suppress(OSError):
        program = os.readlink(f"/proc/{waiting.thread}/exe")
        is_entering = program.endswith(("/bwrap", "/flock", "/unshare"))
        return is_entering or os.path.exists(f"/proc/self/task/{waiting.thread}")
    return False


def _describe(waiting: seccomp.Notification, name: str, call: Call) -> Write | None:
    caller, kind = _Caller(waiting), call.kind
    flags = 0 if call.flags is None else waiting.arguments[call.flags]
    if name == "creat":
        flags = os.O_CREAT
    elif name == "openat2":
        flags = int.from_bytes(caller.memory(waiting.arguments[2], 8), sys.byteorder)
        if not flags & seccomp.WRITING_FLAGS:
            return None
    elif name == "renameat2":
        kind = "swap" if flags & _RENAME_EXCHANGE else kind
        flags = os.O_EXCL if flags & _RENAME_NOREPLACE else 0
    follows = kind in ("open", "truncate", "chmod") and not flags & (os.O_NOFOLLOW | os.O_EXCL)
    source = caller.path(call.source, follow=False) if call.source else ""
    path = caller.path(call.path, follow=follows)
    # A write that is announced but fails would be taken to explain somebody else's.
    return (
        None if kind == "open" and caller.is_read_only(path) else Write(kind, path, source, flags)
    )


class _Caller:
    """A thread that waits in a call. Paths mean what they do among its own mounts."""

    def __init__(self, waiting: seccomp.Notification) -> None:
        self._proc, self._arguments = f"/proc/{waiting.thread}", waiting.arguments

    def memory(self, address: int, size: int) -> bytes:
        """Shorter where the mapping ends."""
        descriptor = os.open(f"{self._proc}/mem", os.O_RDONLY)
        try:
            # On Arm, the top byte of a pointer may be a tag.
            return os.pread(descriptor, size, address & (1 << 56) - 1)
        finally:
            os.close(descriptor)

    def path(self, argument: PathArgument, *, follow: bool) -> str:
        name = ""
        if argument.name is not None:
            data = self.memory(self._arguments[argument.name], _MAX_PATH_BYTES)
            name = os.fsdecode(data[: data.find(0)])
        if name.startswith("/"):
            folder, _, last = name.rstrip("/").rpartition("/")
            if self._has_no_links(folder):
                return self._resolve(folder, last, follow)
            return self._resolve("", name, follow)
        descriptor = _AT_FDCWD
        if argument.folder is not None:
            descriptor = ctypes.c_int(self._arguments[argument.folder]).value
        link = "cwd" if descriptor == _AT_FDCWD else f"fd/{descriptor}"
        return self._resolve(os.readlink(f"{self._proc}/{link}").rstrip("/"), name, follow)

    def is_read_only(self, path: str) -> bool:
        seen_from_here = f"{self._proc}/root{path}"
        return os.access(seen_from_here, os.F_OK) and not os.access(seen_from_here, os.W_OK)

    def _has_no_links(self, folder: str) -> bool:
        """Quicker than `_resolve`. The kernel's answer is of no other use: it would take a link
        to an absolute path from oven's root, not from the caller's."""
        try:
            descriptor = os.open(f"{self._proc}/root{folder}", os.O_PATH | os.O_DIRECTORY)
        except OSError:
            return False
        try:
            return os.readlink(f"/proc/self/fd/{descriptor}") == folder
        finally:
            os.close(descriptor)

    def _resolve(self, path: str, name: str, follow: bool) -> str:
        """`path` has no links, and is empty for the root."""
        rest, links = _reversed_parts(name), 0
        while rest:
            if (part := rest.pop()) == "..":
                path = path.rpartition("/")[0]
            elif (rest or follow) and (target := self._target_of(f"{path}/{part}")):
                if (links := links + 1) > _MAX_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
                path = "" if target.startswith("/") else path
                rest += _reversed_parts(target)
            else:
                path = f"{path}/{part}"
        return path or "/"

    def _target_of(self, path: str) -> str:
        seen_from_here = f"{self._proc}/root{path}"
        if path.startswith("/proc/"):
            if not path.startswith(_OWN_FOLDERS):
                return ""
            seen_from_here = f"{self._proc}/{path.split('/', 3)[3]}"
        with suppress(OSError):
            return os.readlink(seen_from_here)
        return ""


def _reversed_parts(name: str) -> list[str]:
    return [part for part in reversed(name.split("/")) if part not in ("", ".")]
