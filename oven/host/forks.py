"""Keeping oven's pipes and locks from the copies of it that `multiprocessing` forks.

Such a copy starts no new program, so close-on-exec does not apply. For as long as it lives it
would keep each lock held, and keep each pipe's reader from seeing the end.
"""

import os
import threading
from contextlib import suppress
from typing import Protocol, TypeVar
from weakref import WeakSet


class _Open(Protocol):
    def fileno(self) -> int: ...


T = TypeVar("T", bound=_Open)

# Hold this while starting a process: the ends of pipes that are meant for it are open then.
no_forks = threading.RLock()
_kept = WeakSet[_Open]()


def keep_from_forks(file: T) -> T:
    """Takes a file or stream rather than its number, which is reused once it is closed."""
    with no_forks:
        _kept.add(file)
    return file


def _let_go_in_fork() -> None:
    no_forks.release()
    with open(os.devnull, "r+b", buffering=0) as nothing:
        for file in _kept:
            # Replaced rather than closed, as its object will close that number again.
            with suppress(ValueError, OSError):  # it is closed
                os.dup2(nothing.fileno(), file.fileno(), inheritable=False)


os.register_at_fork(
    before=no_forks.acquire, after_in_parent=no_forks.release, after_in_child=_let_go_in_fork
)
