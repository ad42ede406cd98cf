"""The back end for Linux."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

import trio

from oven.host import Host, Process
from oven_app.features.sandbox.bubblewrap.indexes import Indexes
from oven_app.features.sandbox.bubblewrap.mounts import mount_arguments
from oven_app.features.sandbox.bubblewrap.namespaces import Namespaces, state_folder
from oven_app.features.sandbox.plan import Backend, Confine, Plan


@asynccontextmanager
async def open_bubblewrap(host: Host, workspace: str) -> AsyncIterator[Backend]:
    """Leaving ends every confined process."""
    async with state_folder() as folder:
        space = Namespaces(host, workspace, folder)
        await trio.to_thread.run_sync(space.prepare)
        async with space.held_open() as holder:
            with closing(space.loopback):
                yield Bubblewrap(space, holder)


class Bubblewrap(Backend):
    def __init__(self, space: Namespaces, holder: Process) -> None:
        self._space, self._holder, self._indexes = space, holder, Indexes(space)
        self.temporary, self.variables = space.temporary, space.cache_variables
        self.loopback = space.loopback

    async def prepare(self, plan: Plan) -> Confine:
        space = self._space
        mounts = await trio.to_thread.run_sync(mount_arguments, space, plan, abandon_on_cancel=True)
        mounts += await self._indexes.mounts(mounts, plan.unchanged_for_git)
        return lambda argv, cwd: space.confine([*mounts, "--chdir", cwd], argv)

    async def refresh_caches(self) -> None:
        await self._space.refresh_caches()

    async def wait_stopped(self) -> None:
        await self._holder.wait()
