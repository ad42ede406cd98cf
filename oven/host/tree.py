"""Finding and ending the processes that a command started. Everything here blocks.

A process belongs to a tree if it is in one of the tree's sessions, has the tree's mark in its
environment, holds a pipe that the tree inherited, or descends from such a process. No one sign is
enough: daemons leave their session, servers overwrite their environment to set their title, and
many programs close what they inherit.

This file also runs as a script once oven is dead, so it imports only the standard library.
"""

import os
import select
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import suppress

GRACE_SECONDS = 1.0


def members(mark: str, traces: Collection[str]) -> dict[int, str]:
    """The session of each live process of the tree, by its id.

    A trace is a session's number, or a pipe as "descriptor:inode".
    """
    pipes = [trace.split(":") for trace in traces if ":" in trace]
    children: dict[int, list[tuple[int, str]]] = {}
    pending = []
    for pid, parent, session, environment in _processes():
        children.setdefault(parent, []).append((pid, session))
        if session in traces or mark.encode() in environment or _holds_one(pid, pipes):
            pending.append((pid, session))
    found = {}
    while pending:
        pid, session = pending.pop()
        found[pid] = session
        pending += children.pop(pid, ())
    return found


def end(mark: str, traces: Collection[str]) -> None:
    """TERM, a moment to clean up, then KILL until nothing new turns up."""
    found, killed = members(mark, traces), set[int]()
    # Once its parent is dead, a child may be known by its session alone.
    traces = {*traces, *found.values()}
    _signal_and_wait(found, signal.SIGTERM, signal.SIGCONT)  # a stopped one must wake to see it
    while found and (survivors := members(mark, traces).keys() - killed):
        _signal_and_wait(survivors, signal.SIGKILL)
        killed |= survivors


def _holds_one(pid: int, pipes: list[list[str]]) -> bool:
    for descriptor, inode in pipes:
        with suppress(OSError):
            if os.readlink(f"/proc/{pid}/fd/{descriptor}") == f"pipe:[{inode}]":
                return True
    return False


def exit_descriptor(pid: int) -> int | None:
    """A descriptor that becomes readable when the process exits, if the system has such a thing.

    Raises `ProcessLookupError` if the process is gone.
    """
    try:
        if sys.platform == "linux":
            return os.pidfd_open(pid)
        else:  # noqa: RET505 (mypy skips only a branch)
            queue = select.kqueue()
            exited = select.kevent(pid, select.KQ_FILTER_PROC, fflags=select.KQ_NOTE_EXIT)
            queue.control([exited], 0)
            return os.dup(queue.fileno())
    except ProcessLookupError:
        raise
    except (AttributeError, OSError):
        return None


def _signal_and_wait(pids: Collection[int], *signals: signal.Signals) -> None:
    for pid in sorted(pids):  # parents first: one that saw its child die might exit untidily
        with suppress(ProcessLookupError, PermissionError):
            for number in signals:
                os.kill(pid, number)
    deadline = time.monotonic() + GRACE_SECONDS
    for pid in pids:
        with suppress(ProcessLookupError):
            _wait(exit_descriptor(pid), max(0.0, deadline - time.monotonic()))


def _wait(descriptor: int | None, seconds: float) -> None:
    with selectors.DefaultSelector() as selector:
        if descriptor is not None:
            selector.register(descriptor, selectors.EVENT_READ)
        selector.select(seconds)
    if descriptor is not None:
        os.close(descriptor)


def _processes() -> Iterator[tuple[int, int, str, bytes]]:
    """The id, parent, session and environment of every process that is not a zombie."""
    return _from_proc() if sys.platform == "linux" else _from_ps()


def _from_proc() -> Iterator[tuple[int, int, str, bytes]]:
    for pid in filter(str.isdigit, os.listdir("/proc")):
        if fields := _contents(f"/proc/{pid}/stat").rpartition(b")")[2].split():
            state, parent, _group, session = fields[:4]
            if state != b"Z":
                yield int(pid), int(parent), session.decode(), _contents(f"/proc/{pid}/environ")


def _contents(path: str) -> bytes:
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        return file.readall()
    return b""  # the process is gone, or is another user's


def _from_ps() -> Iterator[tuple[int, int, str, bytes]]:
    argv = ["/bin/ps", "axeww", "-o", "pid=,ppid=,stat=,command="]
    for line in subprocess.run(argv, capture_output=True).stdout.splitlines():
        with suppress(OSError, ValueError):
            pid, parent, state, environment = line.split(None, 3)
            if not state.startswith(b"Z"):
                yield int(pid), int(parent), str(os.getsid(int(pid))), environment


if __name__ == "__main__":
    # The mark comes without its "=", since `ps` shows arguments and environment as one text.
    end(sys.argv[1] + "=", sys.argv[2:])
