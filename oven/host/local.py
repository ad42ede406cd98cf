"""The machine that oven runs on."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager

from trio.to_thread import run_sync

from oven.host import disk
from oven.host.children import Children
from oven.host.protocol import FileInfo, Process, Talk
from oven.host.thread_batch import run_batched


class LocalHost:
    """Disk access runs on worker threads. A cancelled read is abandoned; a write is finished."""

    is_local = True

    def __init__(self, environ: Mapping[str, str] | None = None) -> None:
        self.environ: Mapping[str, str] = os.environ if environ is None else environ
        self._children = Children()

    async def resolve(self, path: str) -> str:
        return await run_batched(disk.resolve, path)

    async def stat(self, path: str) -> FileInfo | None:
        return await run_batched(disk.describe, path)

    async def list_folder(self, path: str) -> list[str]:
        return await run_batched(lambda: sorted(os.listdir(path)))

    async def read(self, path: str, offset: int = 0, size: int = -1) -> bytes:
        return await run_batched(disk.read, path, offset, size)

    async def write(self, path: str, data: bytes) -> None:
        await run_sync(disk.write, path, data)

    def spawn(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str]
    ) -> AbstractAsyncContextManager[Process]:
        return self._children.spawn(argv, cwd, env)

    def talk(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str], replies: bool = False
    ) -> AbstractAsyncContextManager[Talk]:
        return self._children.talk(argv, cwd, env, replies=replies)

    async def aclose(self) -> None:
        await self._children.aclose()
