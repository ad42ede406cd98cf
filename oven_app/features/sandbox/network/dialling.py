"""Reaching the host that a command asked for, directly or through the user's own proxy."""

import base64
from collections.abc import Sequence
from typing import NamedTuple

import h11
import httpx
import trio

from oven.host.forks import keep_from_forks
from oven.providers.failures import Failure
from oven.providers.proxies import proxy_for
from oven.timeouts import Timeout
from oven_app import OvenError, explain
from oven_app.features.sandbox.network.admitting import Admission
from oven_app.features.sandbox.network.peer import Peer
from oven_app.features.sandbox.network.streams import BROKEN, connect_inside
from oven_app.features.sandbox.plan import Loopback
from oven_app.safety.hosts import Target, address_of
from oven_app.safety.resolving import resolve

CONNECT_SECONDS = 20
_LOOK_UP_BEHIND_PROXY_SECONDS = 2  # such networks often have no name server that answers
_NEXT_ADDRESS_SECONDS = 0.25


class Unreachable(OvenError):
    def __init__(self, target: Target, why: str) -> None:
        super().__init__(f"oven's proxy could not reach {target}: {why.rstrip('.')}.")


class Route(NamedTuple):
    stream: trio.abc.Stream
    is_proxy: bool = False  # the other end is the user's proxy, and awaits a plain request
    login: Sequence[tuple[bytes, bytes]] = ()  # headers for that request
    early: bytes = b""  # what the host has already sent


async def dial_inside(loopback: Loopback, target: Target) -> Route:
    address = str(address_of(target.host) or "127.0.0.1")
    try:
        return Route(await connect_inside(loopback, address, target.port))
    except OSError as error:
        raise Unreachable(target, explain(error)) from None


async def dial(target: Target, admission: Admission, *, is_tunnel: bool) -> Route:
    """The name is looked up once, and only the addresses that were judged are dialled."""
    await admission.check_name()
    upstream = _users_proxy(target, "https" if is_tunnel else "http")
    found, problem = [], "the look-up of its name timed out"
    try:
        with Timeout(_LOOK_UP_BEHIND_PROXY_SECONDS if upstream else CONNECT_SECONDS):
            found = await resolve(target)
    except OSError as error:
        problem = f"its name was not found ({error.strerror})"
    if not (found or upstream):
        raise Unreachable(target, problem)
    if not found and target.is_in_private_zone:
        await admission.check_private_name()
    for _, address, place in found:
        await admission.check_address(address, place)
    way = f"the user's proxy {upstream.url.netloc.decode()}" if upstream else "it"
    try:
        with Timeout(CONNECT_SECONDS):
            if upstream:
                return await _through(upstream, target, is_tunnel=is_tunnel)
            return Route(await connect([text for text, _, _ in found], target.port))
    except (OSError, h11.ProtocolError, *BROKEN) as error:
        raise Unreachable(target, f"{way} failed ({explain(error).rstrip('.')})") from None
    raise Unreachable(target, f"{way} did not answer within {CONNECT_SECONDS} s")


async def connect(addresses: Sequence[str], port: int) -> trio.SocketStream:
    """The first that answers. A dead address, as IPv6 often has, holds up the next only briefly."""
    streams: list[trio.SocketStream] = []
    errors: list[OSError] = []

    async def attempt(address: str, failed: trio.Event) -> None:
        try:
            streams.append(await trio.open_tcp_stream(address, port))
            race.cancel_scope.cancel()
        except OSError as error:
            errors.append(error)
            failed.set()

    async with trio.open_nursery() as race:
        for address in addresses:
            race.start_soon(attempt, address, failed := trio.Event())
            with trio.move_on_after(_NEXT_ADDRESS_SECONDS):
                await failed.wait()
    for late in streams[1:]:
        late.socket.close()
    if not streams:
        raise OSError(explain(errors[0].__cause__ or errors[0]))
    keep_from_forks(streams[0].socket)
    return streams[0]


def _users_proxy(target: Target, scheme: str) -> httpx.Proxy | None:
    try:
        upstream = proxy_for(httpx.URL(scheme=scheme, host=target.host, port=target.port))
    except (Failure, httpx.InvalidURL) as error:
        raise Unreachable(target, f"it {error}") from None
    if upstream and upstream.url.scheme not in ("http", "https"):
        raise Unreachable(target, "the user's proxy is a SOCKS one. Set HTTPS_PROXY to an HTTP one")
    return upstream


async def _through(upstream: httpx.Proxy, target: Target, *, is_tunnel: bool) -> Route:
    url, login = upstream.url, []
    if upstream.raw_auth:
        secret = base64.b64encode(b":".join(upstream.raw_auth))
        login = [(b"Proxy-Authorization", b"Basic " + secret)]
    stream: trio.abc.Stream = await connect(
        [url.host], url.port or (443 if upstream.ssl_context else 80)
    )
    if upstream.ssl_context:
        stream = trio.SSLStream(
            stream, upstream.ssl_context, server_hostname=url.host, https_compatible=True
        )
    if not is_tunnel:
        return Route(stream, is_proxy=True, login=login)
    try:
        peer, headers = Peer(h11.CLIENT, stream), [(b"Host", str(target).encode()), *login]
        await peer.send(h11.Request(method="CONNECT", target=str(target), headers=headers))
        while isinstance(answer := await peer.receive(), h11.InformationalResponse):
            pass
        status = answer.status_code if isinstance(answer, h11.Response) else 0
        if not 200 <= status < 300:
            raise OSError(f"it answered {status or 'nothing'}")
    except BaseException:
        await trio.aclose_forcefully(stream)
        raise
    return Route(stream, early=peer.unread)
