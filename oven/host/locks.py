"""Locks between processes. The system drops one when its holder dies, so none goes stale."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from oven.host.forks import keep_from_forks

_NO_LOCKS = "Its file system has no working locks. Use a local disk (for oven's home: OVEN_HOME)"


class _Descriptor:
    def __init__(self, path: Path | str, flags: int) -> None:
        self._number = os.open(path, flags, 0o600)

    def fileno(self) -> int:
        return self._number

    def close(self) -> None:
        number, self._number = self._number, -1
        os.close(number)


@contextmanager
def locked(
    path: Path | str, flags: int = os.O_RDWR | os.O_CREAT, *, wait: bool, shared: bool = False
) -> Iterator[int]:
    """Opens `path` and gives its descriptor. Raises `BlockingIOError` if it is not to `wait`."""
    kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    with ExitStack() as held:
        descriptor = held.enter_context(closing(keep_from_forks(_Descriptor(path, flags)))).fileno()
        try:
            fcntl.flock(descriptor, kind if wait else kind | fcntl.LOCK_NB)
        except BlockingIOError:
            raise
        except OSError as error:
            raise OSError(errno.ENOLCK, _NO_LOCKS, str(path)) from error
        held.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # a fork may keep a copy open
        yield descriptor
