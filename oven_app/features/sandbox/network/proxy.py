"""One connection to the proxy: a tunnel, or one plain HTTP request. TLS is never opened."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import h11
import trio

from oven_app.features.sandbox.network.admitting import Admission, Refused
from oven_app.features.sandbox.network.caller import Caller
from oven_app.features.sandbox.network.dialling import Route, Unreachable, dial, dial_inside
from oven_app.features.sandbox.network.peer import Peer
from oven_app.features.sandbox.network.streams import BROKEN, join
from oven_app.safety.hosts import Target, address_of, plain_host

if TYPE_CHECKING:
    from oven_app.features.sandbox.network import Network

_FOR_ONE_HOP = {b"host", b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization"}
_CLOSED_PORT = (
    "No sandboxed command listens on port {port}. If a server of the user's does, they can allow "
    "network(localhost:{port})."
)
_CLOSE = (b"Connection", b"close")


async def attend(network: "Network", caller: Caller, stream: trio.SocketStream) -> None:
    client = Peer(h11.SERVER, stream)
    try:
        request = await client.receive()
        if not isinstance(request, h11.Request):
            return None
        target = _target_of(request)
    except (h11.ProtocolError, ValueError):
        return await _answer(client, 400, "oven's proxy takes CONNECT and http:// requests.")
    is_tunnel = request.method == b"CONNECT"
    try:
        if target.is_loopback:  # as for the programs that obey NO_PROXY
            await _check_local(network, caller, target.port)
            route = await dial_inside(network.loopback, target)
        else:
            route = await dial(target, Admission(network, caller, target), is_tunnel=is_tunnel)
    except Refused as refusal:
        return await _answer(client, 403, str(refusal))
    except Unreachable as failure:
        if not target.is_loopback:
            caller.tell(str(failure))
        return await _answer(client, 502, str(failure))
    try:
        await (_tunnel(client, route) if is_tunnel else _forward(client, request, route))
    finally:
        await trio.aclose_forcefully(route.stream)


async def _check_local(network: "Network", caller: Caller, port: int) -> None:
    """Where localhost is the machine's own, the user's servers are on it too."""
    if network.loopback.is_private or port in caller.ports:
        return
    if port not in await network.ports.reachable(look=True):
        caller.tell(text := _CLOSED_PORT.format(port=port))
        raise Refused(text)
    caller.ports.add(port)


def _target_of(request: h11.Request) -> Target:
    text, is_tunnel = request.target.decode("ascii"), request.method == b"CONNECT"
    url = urlsplit(f"//{text}" if is_tunnel else text)
    host = plain_host(url.hostname or "")
    # A last label that is a number makes an address in one of the odd forms that resolvers take.
    is_name = re.fullmatch(r"([a-z0-9_-]{1,63}\.)*(?!(\d+|0x\w*)$)[a-z0-9_-]{1,63}", host)
    if not (address_of(host) or is_name) or len(host) > 253 or url.scheme not in ("", "http"):
        raise ValueError(text)
    return Target(host, url.port or (443 if is_tunnel else 80))


async def _answer(client: Peer, status: int, text: str) -> None:
    body, reason = f"{text}\n".encode(), {400: "Bad Request", 403: "Forbidden", 502: "Bad Gateway"}
    headers = [(b"Content-Type", b"text/plain"), (b"Content-Length", b"%d" % len(body)), _CLOSE]
    with suppress(h11.ProtocolError):  # the answer to HEAD has no body
        await client.send(h11.Response(status_code=status, reason=reason[status], headers=headers))
        await client.send(h11.Data(body))
    # Closing on unread data would reset the connection, and the answer would be lost.
    with trio.move_on_after(1):
        while await client.stream.receive_some():
            pass


async def _tunnel(client: Peer, route: Route) -> None:
    await client.stream.send_all(b"HTTP/1.1 200 Connection established\r\n\r\n" + route.early)
    await route.stream.send_all(client.unread)
    await join(client.stream, route.stream)


async def _forward(client: Peer, request: h11.Request, route: Route) -> None:
    """Only this request is passed on, as the next on the connection could be for another host."""
    url, server = urlsplit(request.target.decode()), Peer(h11.CLIENT, route.stream)
    authority = url.netloc.rpartition("@")[2]
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    headers = [(b"Host", authority.encode()), *_passed_on(request), *route.login]
    target = f"http://{authority}{path}" if route.is_proxy else path

    async def upload() -> None:
        with suppress(h11.ProtocolError, *BROKEN):
            await server.send(h11.Request(method=request.method, target=target, headers=headers))
            while isinstance(event := await client.receive(), h11.Data):
                await server.send(event)
            await server.send(event)
            while await client.stream.receive_some():
                pass
            both.cancel_scope.cancel()

    async with trio.open_nursery() as both:
        both.start_soon(upload)
        with suppress(h11.ProtocolError, *BROKEN):  # the client sees the connection end
            await _download(server, client)
        both.cancel_scope.cancel()


async def _download(server: Peer, client: Peer) -> None:
    while not isinstance(event := await server.receive(), h11.ConnectionClosed):
        if isinstance(event, h11.Response):
            status, headers = event.status_code, _passed_on(event)
            event = h11.Response(status_code=status, reason=event.reason, headers=headers)
        await client.send(event)
        if isinstance(event, h11.EndOfMessage):
            return


def _passed_on(head: h11.Request | h11.Response) -> list[tuple[bytes, bytes]]:
    headers = head.headers.raw_items()
    return [*((name, value) for name, value in headers if name.lower() not in _FOR_ONE_HOP), _CLOSE]
