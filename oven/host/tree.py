"""Finding and ending the processes that a command started. Everything here blocks.

A process belongs to a tree if it is in one of the tree's sessions, has the tree's mark in its
environment, or descends from such a process. This file also runs as a script once oven is dead,
so it imports only the standard library.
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


def members(mark: str, sessions: Collection[int]) -> dict[int, int]:
    """The session of each live process of the tree, by its id."""
    children: dict[int, list[tuple[int, int]]] = {}
    pending = []
    for pid, parent, session, environment in _processes():
        children.setdefault(parent, []).append((pid, session))
        if session in sessions or mark.encode() in environment:
            pending.append((pid, session))
    found = {}
    while pending:
        pid, session = pending.pop()
        found[pid] = session
        pending += children.pop(pid, ())
    return found


def end(mark: str, sessions: Collection[int]) -> None:
    """TERM, a moment to clean up, then KILL until nothing new turns up."""
    sessions, killed = set(sessions), set[int]()
    signals = (signal.SIGTERM, signal.SIGCONT)  # a stopped process must wake to see the TERM
    found = members(mark, sessions)
    # Once its parent is dead, a child with a clean environment is known by its session alone.
    sessions.update(found.values())
    _signal_and_wait(found, *signals)
    while found and (survivors := members(mark, sessions).keys() - killed):
        _signal_and_wait(survivors, signal.SIGKILL)
        killed |= survivors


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
    for pid in pids:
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


def _processes() -> Iterator[tuple[int, int, int, bytes]]:
    """The id, parent, session and environment of every process that is not a zombie."""
    return _from_proc() if sys.platform == "linux" else _from_ps()


def _from_proc() -> Iterator[tuple[int, int, int, bytes]]:
    for pid in filter(str.isdigit, os.listdir("/proc")):
        if fields := _contents(f"/proc/{pid}/stat").rpartition(b")")[2].split():
            state, parent, _group, session = fields[:4]
            if state != b"Z":
                yield int(pid), int(parent), int(session), _contents(f"/proc/{pid}/environ")


def _contents(path: str) -> bytes:
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        return file.readall()
    return b""  # the process is gone, or is another user's


def _from_ps() -> Iterator[tuple[int, int, int, bytes]]:
    argv = ["/bin/ps", "axeww", "-o", "pid=,ppid=,stat=,command="]
    for line in subprocess.run(argv, capture_output=True).stdout.splitlines():
        with suppress(OSError, ValueError):
            pid, parent, state, environment = line.split(None, 3)
            if not state.startswith(b"Z"):
                yield int(pid), int(parent), os.getsid(int(pid)), environment


if __name__ == "__main__":
    # The mark comes without its "=", since `ps` shows arguments and environment as one text.
    end(sys.argv[1] + "=", [int(session) for session in sys.argv[2:]])
