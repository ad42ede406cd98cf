"""The sockets under the HTTP connections, as a network back end of httpcore.

Its own for trio leaves a socket open after a cancel or a SOCKS proxy's refusal, and over TLS it
loses the answer of a server that hangs up before the request's end.
"""

import math
import ssl
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import httpcore
import trio

from oven.host.forks import keep_from_forks

_WORTH_COPYING = 2**16  # bytes

Read = Callable[[int], Awaitable[bytes]]


class _Socket(trio.abc.Stream):
    """Sending never fails, as a server that hangs up early may have said why, such as 413."""

    def __init__(self, stream: trio.SocketStream) -> None:
        self._stream = stream

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        with suppress(trio.BrokenResourceError):
            await self._stream.send_all(data)

    async def wait_send_all_might_not_block(self) -> None:
        await self._stream.wait_send_all_might_not_block()

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        return await self._stream.receive_some(max_bytes)

    async def aclose(self) -> None:
        await self._stream.aclose()


class Wire(httpcore.AsyncNetworkStream):
    """Sends once the answer is wanted, so that a request's head and a short body go together."""

    def __init__(self, stream: trio.abc.Stream, socket: trio.socket.SocketType) -> None:
        self.around_read: Callable[[Read, int], Awaitable[bytes]] | None = None
        self.is_plain = not isinstance(stream, trio.SSLStream)
        self._stream, self._socket = stream, socket
        self._unsent: list[bytes] = []

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if self._unsent and len(buffer) < _WORTH_COPYING:
            self._unsent[-1] += buffer
        else:
            self._unsent.append(buffer)

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        if self.around_read:
            return await self.around_read(self._send_and_receive, max_bytes)
        return await self._send_and_receive(max_bytes)

    async def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> "Wire":
        name = server_hostname and server_hostname.strip("[]")  # a proxy was told it in brackets
        with _connecting(timeout):
            tls = trio.SSLStream(
                self._stream, ssl_context, server_hostname=name, https_compatible=True
            )
            await tls.do_handshake()
        return Wire(tls, self._socket)

    async def aclose(self) -> None:
        self._socket.close()

    def get_extra_info(self, info: str) -> Any:
        return self._socket.is_readable() if info == "is_readable" else None

    async def _send_and_receive(self, max_bytes: int) -> bytes:
        try:
            while self._unsent:
                await self._stream.send_all(self._unsent.pop(0))
            return bytes(await self._stream.receive_some(max_bytes))
        except (trio.BrokenResourceError, trio.ClosedResourceError) as error:
            raise httpcore.ReadError(error) from error


class Dialler(httpcore.AsyncNetworkBackend):
    """For one connection. With `addresses`, it tries those and does not look the name up."""

    def __init__(self, addresses: Sequence[str] | None) -> None:
        self._addresses = addresses
        self._socket: trio.socket.SocketType | None = None

    async def connect_tcp(
        self, host: str, port: int, timeout: float | None = None, *unused: Any, **options: Any
    ) -> Wire:
        failure: Exception = httpcore.ConnectError("unknown host")
        for address in [host] if self._addresses is None else self._addresses:
            try:
                with _connecting(timeout):
                    stream = await trio.open_tcp_stream(address, port)
            except (httpcore.ConnectError, httpcore.ConnectTimeout) as error:
                failure = error
            else:
                self._socket = keep_from_forks(stream.socket)
                return Wire(_Socket(stream), stream.socket)
        raise failure

    def hang_up(self) -> None:
        if self._socket:
            self._socket.close()


@contextmanager
def _connecting(timeout: float | None) -> Iterator[None]:
    try:
        with trio.fail_after(timeout or math.inf):
            yield
    except trio.TooSlowError as error:
        raise httpcore.ConnectTimeout from error
    except (trio.BrokenResourceError, OSError, UnicodeError) as error:  # a name such as a..b
        raise httpcore.ConnectError(error) from error
