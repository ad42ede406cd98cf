"""Lets one process at a time read, change and write back a file of this machine.

The lock is an `flock` on the file's folder. It leaves nothing behind, ends with its holder, and
also holds between users and containers. One on the file would be lost when the file is replaced,
and on an SMB share would stop oven's own reads.
"""

import os
from collections.abc import AsyncIterator, Iterable
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import PurePath

import trio

from oven.host.locks import locked
from oven.timeouts import Timeout

# An edit takes milliseconds, so a longer holder is something else, such as `flock . make`.
PATIENCE_SECONDS = 5.0

_Lock = tuple[str, bool]  # a folder, and whether to share it
_FOLDER = os.O_RDONLY | os.O_DIRECTORY
_not_worth_waiting_for: set[str] = set()


@asynccontextmanager
async def locked_for_edit(*paths: str) -> AsyncIterator[None]:
    """The paths are absolute, with links resolved. Neither they nor their folders need exist.

    It holds no lock while it waits for another, so two callers cannot deadlock.
    """
    while True:
        with ExitStack() as held:
            if not (busy := await trio.to_thread.run_sync(_try_to_lock, paths, held)):
                yield
                return
        with Timeout(PATIENCE_SECONDS) as patience:
            own_thread = trio.CapacityLimiter(1)  # it may never return
            await trio.to_thread.run_sync(_wait, busy, abandon_on_cancel=True, limiter=own_thread)
        if patience.expired:
            _not_worth_waiting_for.add(busy[0])


def _locks_for(paths: Iterable[str]) -> list[_Lock]:
    """While a new file's folders are being made, its writers can only meet further up."""
    locks: dict[str, bool] = {}
    for path in paths:
        parents = PurePath(path).parents
        folders = parents[:1] if os.path.lexists(path) else list(filter(os.path.isdir, parents))
        locks = dict.fromkeys(map(str, folders[1:]), True) | locks
        locks |= dict.fromkeys(map(str, folders[:1]), False)
    return sorted(locks.items(), reverse=True)


def _try_to_lock(paths: tuple[str, ...], held: ExitStack) -> _Lock | None:
    """Returns a lock to wait for before trying again, if it did not get them all."""
    locks = _locks_for(paths)
    for folder, shared in locks:
        try:
            held.enter_context(locked(folder, _FOLDER, wait=False, shared=shared))
            _not_worth_waiting_for.discard(folder)
        except BlockingIOError:
            if folder not in _not_worth_waiting_for:
                return folder, shared
        except OSError:  # an unreadable folder, or a file system without locks
            continue
    return None if locks == _locks_for(paths) else locks[0]


def _wait(lock: _Lock) -> None:
    folder, shared = lock
    with suppress(OSError), locked(folder, _FOLDER, wait=True, shared=shared):
        return
