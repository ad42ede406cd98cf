"""The sockets under the HTTP connections, as a network back end of httpcore."""

import ssl
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

import httpcore

Read = Callable[[int], Awaitable[bytes]]


class Wire(httpcore.AsyncNetworkStream):
    """Sends a request's head and body together, once the answer is wanted."""

    def __init__(self, stream: httpcore.AsyncNetworkStream) -> None:
        self.around_read: Callable[[Read, int], Awaitable[bytes]] | None = None
        self._stream = stream
        self._unsent: list[bytes] = []

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._unsent.append(buffer)

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        if self._unsent:
            data, self._unsent = b"".join(self._unsent), []
            with suppress(httpcore.WriteError):  # a server that hangs up early may have said why
                await self._stream.write(data, timeout)
            del data
        if self.around_read:
            return await self.around_read(self._stream.read, max_bytes)
        return await self._stream.read(max_bytes, timeout)

    async def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> "Wire":
        return Wire(await self._stream.start_tls(ssl_context, server_hostname, timeout))

    async def aclose(self) -> None:
        await self._stream.aclose()

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)


class Dialler(httpcore.AsyncNetworkBackend):
    """With `addresses`, it tries those in turn and does not look the name up."""

    def __init__(self, addresses: Sequence[str] | None) -> None:
        self._addresses = addresses

    async def connect_tcp(self, host: str, *arguments: Any, **options: Any) -> Wire:
        failure: Exception = httpcore.ConnectError("unknown host")
        for address in [host] if self._addresses is None else self._addresses:
            try:
                return Wire(
                    await httpcore.TrioBackend().connect_tcp(address, *arguments, **options)
                )
            except (httpcore.ConnectError, httpcore.ConnectTimeout) as error:
                failure = error
        raise failure
