"""The back end for Linux."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, closing
from functools import partial

import trio

from oven.host import Host, Process
from oven.host.thread_batch import run_alone
from oven_app.features.sandbox.bubblewrap.mounts import Mounts, host_sockets, mounts_for
from oven_app.features.sandbox.bubblewrap.namespaces import Namespaces
from oven_app.features.sandbox.bubblewrap.overlays import confine_on_layers
from oven_app.features.sandbox.bubblewrap.views import Views, mounted_files
from oven_app.features.sandbox.plan import Backend, Confine, Plan
from oven_app.features.sandbox.state import state_folder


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
    name = "bubblewrap"

    def __init__(self, space: Namespaces, holder: Process) -> None:
        self._space, self._holder = space, holder
        self.stand_in_folder = space.folder
        self.temporary, self.variables = space.temporary, space.cache_variables
        self.loopback, self.blocked_signals = space.loopback, space.blocked_signals
        views = space.cache_views.items()
        self.layers = {real: f"{os.path.dirname(view)}/changes" for real, view in views}
        self._views = Views(space)
        self._last: tuple[Plan, set[str], Mounts] | None = None

    async def prepare(self, plan: Plan) -> Confine:
        finish = await run_alone(self.begin_preparing, plan, abandon_on_cancel=True)
        return await finish()

    def begin_preparing(self, plan: Plan) -> Callable[[], Awaitable[Confine]]:
        return partial(self._views.confine, *self._mounts(plan))

    async def prepare_on_layers(self, plan: Plan, layers: Sequence[str]) -> Confine:
        mounts, _ = await run_alone(self._mounts, plan, abandon_on_cancel=True)
        return await confine_on_layers(self._space, mounts, layers)

    def _mounts(self, plan: Plan) -> tuple[Mounts, object]:
        sockets, last = host_sockets(plan), self._last
        if not last or last[:2] != (plan, sockets):
            last = self._last = plan, sockets, mounts_for(self._space, plan, sockets)
        return last[2], mounted_files(last[2])

    async def refresh_caches(self) -> None:
        await self._space.refresh_caches()

    async def wait_stopped(self) -> None:
        await self._holder.wait()
