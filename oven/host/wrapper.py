"""A base for hosts that change a little of another."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager

from oven.host.protocol import FileInfo, Host, Process


class HostWrapper:
    """Passes everything on to `inner`. Override what should differ."""

    def __init__(self, inner: Host) -> None:
        self.inner = inner

    @property
    def is_local(self) -> bool:
        return getattr(self.inner, "is_local", False)  # a host that does not say is not

    @property
    def environ(self) -> Mapping[str, str]:
        return self.inner.environ

    async def resolve(self, path: str) -> str:
        return await self.inner.resolve(path)

    async def stat(self, path: str) -> FileInfo | None:
        return await self.inner.stat(path)

    async def list_folder(self, path: str) -> list[str]:
        return await self.inner.list_folder(path)

    async def read(self, path: str, offset: int = 0, size: int = -1) -> bytes:
        return await self.inner.read(path, offset, size)

    async def write(self, path: str, data: bytes) -> None:
        await self.inner.write(path, data)

    def spawn(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str]
    ) -> AbstractAsyncContextManager[Process]:
        return self.inner.spawn(argv, cwd=cwd, env=env)

    async def aclose(self) -> None:
        await self.inner.aclose()
