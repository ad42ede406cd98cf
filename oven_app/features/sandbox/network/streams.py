"""Accepting connections, making them, and copying between two."""

import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress

import trio

from oven.host.forks import keep_from_forks
from oven_app.features.sandbox.plan import Loopback

MAX_CONNECTIONS = 256  # for each listener; more wait their turn. oven needs descriptors too.
BROKEN = (trio.BrokenResourceError, trio.ClosedResourceError)
_CHUNK_BYTES = 262_144


async def serve(
    listener: trio.socket.SocketType,
    attend: Callable[[trio.SocketStream], Awaitable[None]],
    report: Callable[[Exception], object],
) -> None:
    """A connection that goes wrong is reported, and harms no other."""
    room, clients = trio.Semaphore(MAX_CONNECTIONS), trio.SocketListener(listener)

    async def run(client: trio.SocketStream) -> None:
        try:
            with client.socket, suppress(*BROKEN):
                await attend(client)
        except Exception as error:
            report(error)
        finally:
            room.release()

    async with trio.open_nursery() as nursery:
        while True:
            await room.acquire()
            try:
                client = await clients.accept()
            except OSError as error:  # out of descriptors or memory, which passes
                room.release()
                report(error)
                await trio.sleep(1)
            else:
                keep_from_forks(client.socket)
                nursery.start_soon(run, client)


async def connect_inside(loopback: Loopback, address: str, port: int) -> trio.SocketStream:
    inside = await loopback.new_socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    try:
        await inside.connect((address, port))
    except BaseException:
        inside.close()
        raise
    return trio.SocketStream(inside)


async def join(client: trio.abc.Stream, server: trio.abc.Stream) -> None:
    """Copies both ways until both have ended or one breaks."""

    async def copy(source: trio.abc.Stream, sink: trio.abc.Stream) -> None:
        with suppress(*BROKEN):
            while chunk := await source.receive_some(_CHUNK_BYTES):
                await sink.send_all(chunk)
            if isinstance(sink, trio.abc.HalfCloseableStream):
                await sink.send_eof()
                return
        both.cancel_scope.cancel()

    async with trio.open_nursery() as both:
        both.start_soon(copy, client, server)
        both.start_soon(copy, server, client)
