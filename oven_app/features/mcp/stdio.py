"""The SDK's transport over a `Child`. The SDK's own would leave orphans if oven were killed."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import trio
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from oven import OvenError
from oven_app.features.mcp.child import GRACE_SECONDS, Child
from oven_app.features.mcp.wire import WholeLines


@asynccontextmanager
async def stdio_transport(child: Child, on_end: Callable[[str], None]) -> AsyncIterator[Any]:
    """`on_end` gets the reason, before the pending requests fail."""
    to_sdk, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, from_sdk = anyio.create_memory_object_stream[SessionMessage]()
    reading = trio.CancelScope()

    async def read() -> None:
        with to_sdk, suppress(anyio.BrokenResourceError):
            try:
                with reading:
                    await relay_messages()
            except OvenError as error:
                on_end(str(error))
            else:
                await child.wait_briefly()  # for its exit code
                on_end(child.exit_summary())

    async def relay_messages() -> None:
        lines = WholeLines()
        async for chunk in child.replies:
            for line in lines.feed(bytes(chunk)).splitlines():
                if message := _parse(line):
                    child.has_answered = True
                    await to_sdk.send(message)
                else:
                    child.add_to_log(line + b"\n")

    async def write() -> None:
        async for item in from_sdk:
            line = item.message.model_dump_json(by_alias=True, exclude_unset=True)
            try:
                await child.requests.send_all(f"{line}\n".encode())
            except trio.BrokenResourceError:
                stop_reading_soon()

    async def watch_exit() -> None:
        await child.exited.wait()
        stop_reading_soon()

    def stop_reading_soon() -> None:
        """A descendant may hold the pipe open for ever."""
        reading.deadline = min(reading.deadline, trio.current_time() + GRACE_SECONDS)

    with incoming, outgoing, from_sdk:
        async with trio.open_nursery() as nursery:
            for task in (read, write, watch_exit):
                nursery.start_soon(task)
            yield incoming, outgoing
            nursery.cancel_scope.cancel()


def _parse(line: bytes) -> SessionMessage | None:
    """None for a line that is no message: many servers log to their output."""
    with suppress(ValueError):
        if b'"jsonrpc"' in line:
            text = line.removeprefix(b"\xef\xbb\xbf")
            return SessionMessage(jsonrpc_message_adapter.validate_json(text, by_name=False))
    return None
