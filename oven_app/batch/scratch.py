"""Folders that are removed after use or, if their process was killed, by the next one.

They are not in oven's home, which the sandbox hides, nor in /tmp, which is often memory.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path

import trio

from oven_app.storage.files import make_private_folder


@asynccontextmanager
async def scratch_folder() -> AsyncIterator[Path]:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    with ExitStack() as locks:
        folder = await trio.to_thread.run_sync(_make, cache.resolve() / "oven" / "batch", locks)
        try:
            yield folder
        finally:
            with trio.CancelScope(shield=True):
                await trio.to_thread.run_sync(_remove, folder)


def _make(parent: Path, locks: ExitStack) -> Path:
    make_private_folder(parent)
    with ExitStack() as sweeping:
        abandoned = []
        with _locked(parent, fcntl.LOCK_EX):  # so that no folder is seen before it has its lock
            for other in parent.glob("task-*"):
                with suppress(OSError):
                    sweeping.enter_context(_locked(other))
                    abandoned.append(other)
            folder = Path(tempfile.mkdtemp(prefix="task-", dir=parent))
            locks.enter_context(_locked(folder))
        for other in abandoned:
            _remove(other)
    return folder


@contextmanager
def _locked(folder: Path, how: int = fcntl.LOCK_EX | fcntl.LOCK_NB) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    for parent, names, _ in os.walk(folder):  # what is left is read-only, as Go's modules are
        for path in (os.path.join(parent, name) for name in names):
            with suppress(OSError):
                if not os.path.islink(path):
                    os.chmod(path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)
