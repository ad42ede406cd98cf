"""The folder in which a back end keeps its files while oven runs."""

import glob
import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import trio

from oven.host.locks import locked
from oven_app.features.sandbox.git.rescuing import rescue

_PREFIX = "oven-sandbox-"


@asynccontextmanager
async def state_folder(place: str | None = None) -> AsyncIterator[str]:
    """Holds the sandbox's /tmp and cache changes. Its lock shows other ovens that it is in use."""
    async with temporary_folder(_PREFIX, place) as folder:
        with locked(f"{folder}/lock", wait=True):
            await trio.Path(folder, "mask").touch()
            await trio.to_thread.run_sync(_remove_abandoned, folder)
            yield os.path.realpath(folder)


@asynccontextmanager
async def temporary_folder(prefix: str, place: str | None) -> AsyncIterator[str]:
    folder = tempfile.TemporaryDirectory(prefix=prefix, dir=place, ignore_cleanup_errors=True)
    try:
        yield folder.name
    finally:
        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(folder.cleanup)


def _remove_abandoned(own: str) -> None:
    """Removes killed ovens' folders. A folder with no mask file may not be locked yet. Blocks."""
    for mask in glob.glob(f"{glob.escape(os.path.dirname(own))}/{_PREFIX}*/mask"):
        folder = os.path.dirname(mask)
        with suppress(OSError):
            if os.lstat(folder).st_uid != os.getuid():
                continue
            # Unlike `rmtree`, this also removes folders that have no permissions.
            lock = locked(f"{folder}/lock", os.O_RDWR, wait=False)
            with lock, tempfile.TemporaryDirectory(dir=own) as rubbish:
                rescue(folder)
                os.rename(folder, f"{rubbish}/old")
