"""HTTP, through httpx and its core. Slow to import, so it is loaded on first use."""

import base64
import os
import socket
import ssl
import time
import zlib
from collections.abc import AsyncIterable, Callable, Mapping, Sequence
from typing import cast

import httpcore
import httpx
import trio

from oven.errors import Fault
from oven.providers.endpoint import is_sendable_header
from oven.providers.failures import MANY_RETRIES, Failure
from oven.providers.proxies import proxy_for
from oven.providers.tls import tls_context
from oven.providers.wire import Dialler, Read, Wire

CONNECT_TIMEOUT = 10.0
KEEP_ALIVE = 90.0
_UNREACHED = (httpcore.ConnectError, httpcore.ConnectTimeout, httpcore.ProxyError)
_TROUBLES = (*_UNREACHED, httpcore.NetworkError, httpcore.ProtocolError, OSError)
_UNPACKED_AT_ONCE = 2**20  # bytes
MAX_UNPACKED = 2**27  # bytes; a stream has no other limit, and a megabyte can hold a thousand

# Given the status and the headers, returns what takes each piece of the body.
Receiver = Callable[[int, Mapping[str, str]], Callable[[bytes], None]]
# Returns the seconds to wait before reading on; see `Pace.pause`.
Pause = Callable[[float, int], float]


class Connections:
    """Requests to one URL. Redirects are never followed and no cookies are kept.

    It holds the connections of httpx's core itself, as a pool of them slows down quadratically.
    Making this object reads certificates, so do it off the event loop.
    With `addresses`, only those are dialled, and nobody but a proxy looks the name up.
    """

    def __init__(self, url: str, addresses: Sequence[str] | None = None) -> None:
        self._url = _parse(url)
        self._target = _core_url(self._url)
        self._proxy = proxy_for(self._url)
        if self._proxy and self._proxy.url.scheme.startswith("http") and ":" in self._url.host:
            self._target.host = b"[%b]" % self._target.host  # httpcore would name it without
        self._addresses = None if self._proxy else addresses
        self._tls = tls_context(self._url.scheme)
        self._idle: list[tuple[httpcore.AsyncConnectionInterface, Dialler]] = []
        host = self._url.netloc.decode()
        self._headers = {"host": host, "user-agent": "oven", "accept-encoding": "identity"}
        if self._url.userinfo:
            login = f"{self._url.username}:{self._url.password}".encode()
            self._headers["authorization"] = f"Basic {base64.b64encode(login).decode()}"

    async def request(
        self,
        method: str,
        headers: Mapping[str, str],
        body: bytes | None,
        receiver: Receiver,
        pause: Pause | None = None,
    ) -> None:
        """Raises `Failure`, or what the receiver raised. Only connecting has a time limit."""
        fields = self._headers | {name.lower(): value for name, value in headers.items()}
        for name, value in headers.items():
            if not is_sendable_header(name, value):
                summary = f"cannot be sent its {name!r} header, which has a forbidden character"
                raise Failure(summary, "Copy the key or header again.", Fault.AUTH)
        if body is not None:
            fields["content-length"] = str(len(body))
        request = httpcore.Request(
            method,
            self._target,
            headers=[(name.encode(), value.encode()) for name, value in fields.items()],
            content=body,
            extensions={"timeout": {"connect": CONNECT_TIMEOUT}},
        )
        (connection, dialler), is_reusable = self._take(), False
        try:
            response = await connection.handle_async_request(request)
            received = httpx.Headers(response.headers)
            consume = receiver(response.status, received)
            if (coding := received.get("content-encoding", "").lower()) in ("gzip", "deflate"):
                consume = _unpacking(consume, coding)
            await _drain(response, consume, pause)
            await response.aclose()
            is_reusable = connection.is_available()
        except _TROUBLES as error:
            raise self._explain(error) from None
        except Exception as error:
            if type(error).__module__.startswith("socksio"):  # optional, so it is not imported
                raise self._explain(httpcore.ProxyError("it does not speak SOCKS 5")) from None
            raise
        finally:
            if is_reusable:
                self._idle.append((connection, dialler))
            else:
                dialler.hang_up()

    async def aclose(self) -> None:
        while self._idle:
            _, dialler = self._idle.pop()
            dialler.hang_up()

    def _take(self) -> tuple[httpcore.AsyncConnectionInterface, Dialler]:
        while self._idle:
            connection, dialler = self._idle.pop()
            if not connection.has_expired():
                return connection, dialler
            dialler.hang_up()
        maker = httpcore.AsyncConnectionPool(
            self._tls,
            _core_proxy(self._proxy) if self._proxy else None,
            keepalive_expiry=KEEP_ALIVE,
            network_backend=(dialler := Dialler(self._addresses)),
        )
        try:
            return maker.create_connection(self._target.origin), dialler
        except ImportError:
            advice = "Install the socksio package, or use an HTTP proxy."
            raise Failure("is behind a SOCKS proxy", advice, Fault.REJECTED) from None

    def _explain(self, error: Exception) -> Failure:
        causes = causes_of(error)
        detail = next((str(cause) for cause in causes if str(cause)), "")
        where = f"at {self._url.scheme}://{self._url.netloc.decode()}"
        advice = "Check that the server is running and that the base URL is right."
        if self._proxy:
            where += f" through the proxy {self._proxy.url.netloc.decode()}"
            advice = "Check the proxy variables, or add the host to NO_PROXY."
        for cause in causes:
            if isinstance(cause, ssl.SSLCertVerificationError):
                advice = "Add its CA to the system's certificates, or name it in SSL_CERT_FILE."
                if named := os.environ.get("SSL_CERT_FILE"):
                    advice = f"SSL_CERT_FILE names {named}. Check that this holds the server's CA."
                summary = f"has an untrusted certificate {where}"
                return Failure(summary, advice, Fault.REJECTED, detail=cause.verify_message)
            if isinstance(cause, ConnectionRefusedError):
                detail = "connection refused"
            elif isinstance(cause, socket.gaierror | UnicodeError):
                detail = "unknown host"
            elif isinstance(cause, httpcore.ConnectTimeout):
                detail = f"no connection within {CONNECT_TIMEOUT:g} s"
        if isinstance(error, _UNREACHED):
            return Failure(f"cannot be reached {where}", advice, detail=detail)
        return Failure(f"lost its connection {where}", detail=detail, retries=MANY_RETRIES)


def causes_of(error: BaseException) -> list[BaseException]:
    """The error, then each that led to the one before."""
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause.exceptions[0] if isinstance(cause, ExceptionGroup) else cause)
    return causes


async def _drain(
    response: httpcore.Response, consume: Callable[[bytes], None], pause: Pause | None
) -> None:
    """Hands on all the chunks of one read together, which costs little more than one of them.

    httpcore does not tell which chunk is the last that it has, so this steps in as it reads again.
    An error raised there also unwinds its nested generators, which leaving the loop would strand.
    """
    wire: Wire = response.extensions["network_stream"]
    chunks, waited, took_all = list[bytes](), 0.0, False

    def hand_on() -> None:
        data = b"".join(chunks)
        chunks.clear()
        if data:
            consume(data)

    async def hand_on_and_read(read: Read, max_bytes: int) -> bytes:
        nonlocal waited, took_all
        gathered = len(chunks) if took_all else 0
        hand_on()
        if pause and (seconds := pause(waited, gathered)):
            await trio.sleep(seconds)
        began = time.monotonic()
        data = await read(max_bytes)
        is_behind = len(data) == max_bytes
        waited = 0 if is_behind else time.monotonic() - began
        took_all = wire.is_plain and not is_behind  # TLS gives one record a read
        return data

    wire.around_read = hand_on_and_read
    try:
        async for chunk in cast("AsyncIterable[bytes]", response.stream):
            chunks.append(chunk)
    finally:
        wire.around_read = None
        hand_on()


def _unpacking(consume: Callable[[bytes], None], coding: str) -> Callable[[bytes], None]:
    """Some servers compress though asked not to. Some gateways unpack but leave the header."""
    inflater, first, size = zlib.decompressobj(wbits=32 + zlib.MAX_WBITS), b"", 0

    def unpack(data: bytes) -> None:
        nonlocal first, size
        first = first or data[:1]
        if coding == "gzip" and first != b"\x1f":
            consume(data)
            return
        try:
            while piece := inflater.decompress(data, _UNPACKED_AT_ONCE):
                if (size := size + len(piece)) > MAX_UNPACKED:
                    summary = f"sent compressed data of over {MAX_UNPACKED >> 20} MB"
                    raise Failure(summary, "Check the base URL.", Fault.REJECTED)
                consume(piece)
                data = inflater.unconsumed_tail
        except zlib.error:
            raise Failure("sent damaged data", "Try again.") from None

    return unpack


def _core_proxy(proxy: httpx.Proxy) -> httpcore.Proxy:
    return httpcore.Proxy(_core_url(proxy.url), proxy.raw_auth, ssl_context=proxy.ssl_context)


def _core_url(url: httpx.URL) -> httpcore.URL:
    return httpcore.URL(
        scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path
    )


def _parse(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
        if url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 2**16:
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    advice = "Write it like https://host/v1 or http://localhost:8080/v1."
    raise Failure("has an invalid base URL", advice, Fault.REJECTED)
