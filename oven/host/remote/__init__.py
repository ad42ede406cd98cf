"""A whole host from one function that runs a shell command somewhere."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from oven.calling import run_on_any_loop
from oven.host.protocol import FileInfo, Process, Talk
from oven.host.remote.channel import Channel, Run
from oven.host.remote.files import Files
from oven.host.remote.leases import LEASE_SECONDS
from oven.host.remote.processes import Processes


class ExecHost:
    """`run(command)` has a shell run one line of ASCII, and returns what that printed.

    It may be plain or async, and may be called again before it has returned. It returns text,
    bytes or an object with `stdout`. No command is longer than `max_command`, and one that has not
    returned after `timeout` seconds counts as a lost connection. A process over there ends by
    itself when it has heard nothing from this program for `lease` seconds.
    """

    is_local = False

    def __init__(
        self,
        run: Run,
        *,
        max_command: int = 100_000,
        timeout: float = 120,
        lease: float = LEASE_SECONDS,
    ) -> None:
        self._channel = Channel(run, max_command, timeout)
        self._files = Files(self._channel)
        self._processes = Processes(self._channel, lease, on_news=self._files.forget)

    @property
    def environ(self) -> Mapping[str, str]:
        """The variables over there. They come with the first answer."""
        return self._channel.environ

    async def resolve(self, path: str) -> str:
        return await self._files.resolve(path)

    async def stat(self, path: str) -> FileInfo | None:
        return await self._files.stat(path)

    async def list_folder(self, path: str) -> list[str]:
        return await self._files.list_folder(path)

    async def read(self, path: str, offset: int = 0, size: int = -1) -> bytes:
        return await self._files.read(path, offset, size)

    async def write(self, path: str, data: bytes) -> None:
        await self._files.write(path, data)

    @asynccontextmanager
    async def spawn(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str]
    ) -> AsyncIterator[Process]:
        argv = await self._files.guarded(argv)
        async with self._processes.start(argv, cwd, env, "none") as talk:
            yield talk.process

    def talk(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str], replies: bool = False
    ) -> AbstractAsyncContextManager[Talk]:
        return self._processes.start(argv, cwd, env, "replies" if replies else "input")

    async def aclose(self) -> None:
        """From trio or asyncio."""
        await run_on_any_loop(self._processes.aclose)
