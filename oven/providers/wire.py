"""The sockets under the HTTP connections, as a network back end of httpcore."""

import ssl
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

import httpcore

_WORTH_COPYING = 2**16  # bytes

Read = Callable[[int], Awaitable[bytes]]


class Wire(httpcore.AsyncNetworkStream):
    """Sends a request's head and a short body together, once the answer is wanted."""

    def __init__(self, stream: httpcore.AsyncNetworkStream) -> None:
        self.around_read: Callable[[Read, int], Awaitable[bytes]] | None = None
        self._stream = stream
        self._unsent = b""

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if len(buffer) < _WORTH_COPYING:
            self._unsent += buffer
        else:
            await self._flush()
            await self._stream.write(buffer, timeout)

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        with suppress(httpcore.WriteError):  # a server that hangs up early may have said why
            await self._flush()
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

    async def _flush(self) -> None:
        if self._unsent:
            data, self._unsent = self._unsent, b""
            await self._stream.write(data)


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
