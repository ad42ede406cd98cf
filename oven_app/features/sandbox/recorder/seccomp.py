"""The filter and its listener, as <linux/seccomp.h> and <linux/filter.h> define them."""

import ctypes
import errno
import fcntl
import os
import struct
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from oven_app.features.sandbox.recorder.calls import IO_URING_SETUP, MACHINES, Machine

WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER_AT, _ARCH_AT, _ARGUMENTS_AT = 0, 4, 16
_ALLOW, _NOTIFY, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_SET_NO_NEW_PRIVS, _SET_MODE_FILTER = 38, 1
_SPEC_ALLOW, _NEW_LISTENER, _WAIT_KILLABLE = 1 << 2, 1 << 3, 1 << 5
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_CONTINUE = _SAME_CPU = 1
_NOTIFICATION = struct.Struct("QIIiIQ6Q")
_RESPONSE = struct.Struct("QqiI")

_libc = ctypes.CDLL(None, use_errno=True)


class Notification(NamedTuple):
    id: int
    thread: int
    number: int
    arch: int
    arguments: tuple[int, ...]


def this_machine() -> Machine:
    if struct.calcsize("P") != 8 or not (machine := MACHINES.get(os.uname().machine)):
        raise OSError(errno.ENOSYS, "The system calls of this processor are not known")
    return machine


@cache
def _program(machine: Machine) -> bytes:
    """Each instruction is a code, how far to skip if true, how far if false, and a value."""
    allow, notify = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _NOTIFY)
    load_number = (_LOAD, 0, 0, _NUMBER_AT)
    program = [(_LOAD, 0, 0, _ARCH_AT), (_IF_EQUAL, 4, 0, machine.audit_arch)]
    # A 32-bit program numbers its calls differently. Only its end is reported.
    program += [load_number, (_IF_EQUAL, 0, 1, machine.exit_group_32), notify, allow]
    # io_uring opens files with no system call. Programs do without it, as Docker refuses it too.
    program += [load_number, (_IF_EQUAL, 0, 1, IO_URING_SETUP)]
    program += [(_RETURN, 0, 0, _FAIL | errno.ENOSYS)]
    for number, (_, call) in machine.calls().items():
        then = [notify]
        if call.kind == "open" and call.flags is not None:
            load_flags = (_LOAD, 0, 0, _ARGUMENTS_AT + 8 * call.flags)
            then = [load_flags, (_IF_ANY_BIT, 0, 1, WRITING_FLAGS), notify, allow]
        program += [(_IF_EQUAL, 0, len(then), number), *then]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in [*program, allow])


def install_filter() -> int:
    """On this thread and all that it starts. Returns the listener's descriptor."""
    machine = this_machine()
    program = _program(machine)
    buffer = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(buffer))
    _libc.prctl(*map(ctypes.c_long, (_SET_NO_NEW_PRIVS, 1, 0, 0, 0)))
    # Before Linux 5.19, any signal can interrupt a call that waits for the listener.
    for newer in (_WAIT_KILLABLE, 0):
        arguments = (machine.seccomp, _SET_MODE_FILTER, _NEW_LISTENER | _SPEC_ALLOW | newer)
        listener: int = _libc.syscall(*map(ctypes.c_long, arguments), header)
        if listener >= 0:
            with suppress(OSError):  # it only saves time, from Linux 6.6 on
                fcntl.ioctl(listener, _SET_FLAGS, _SAME_CPU)
            return listener
    raise OSError(code := ctypes.get_errno(), os.strerror(code))


def receive(listener: int) -> Notification | None:
    """None if the caller was interrupted meanwhile."""
    try:
        data = fcntl.ioctl(listener, _RECEIVE, bytes(_NOTIFICATION.size))
    except (FileNotFoundError, InterruptedError):
        return None
    fields = _NOTIFICATION.unpack(data)
    return Notification(fields[0], fields[1], fields[3], fields[4], fields[6:])


def let_through(listener: int, notification: Notification) -> None:
    with suppress(FileNotFoundError):  # the caller was killed
        fcntl.ioctl(listener, _SEND, _RESPONSE.pack(notification.id, 0, 0, _CONTINUE))
