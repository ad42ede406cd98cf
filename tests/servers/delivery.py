"""Sends a script's item over a connection, faults included."""

from collections.abc import Callable

import orjson

from .loopback import END_OF_BODY, Connection, chunk, stream_head, whole_response
from .script import Cut, Fail, Item, Paced, Raw, Refuse, Say, Stall
from .wire import WireFormat

# Bytes to send, a pause in seconds, a stall, or None to hang up.
Step = bytes | float | Stall | None

_RELEASE_CHECK_SECONDS = 0.005


def plan(item: Item, wire_format: WireFormat, encode: Callable[[Say], list[bytes]]) -> list[Step]:
    match item:
        case str():
            return plan(Say(item), wire_format, encode)
        case Say():
            return plan(Raw(encode(item)), wire_format, encode)
        case Raw():
            return [stream_head(item.content_type), *map(chunk, item.chunks), END_OF_BODY]
        case Refuse():
            return [refusal(item, wire_format)]
        case Paced():
            first, *rest = plan(item.item, wire_format, encode)
            return [first, *(step for later in rest for step in (float(item.seconds), later))]
    steps = plan(item.item, wire_format, encode)
    if isinstance(item, Stall) and item.ping_every and item.after is None:
        at = _position(steps, 0)  # pings can only follow the headers
    else:
        at = _position(steps, item.after)
    match item:
        case Stall():
            return [*steps[:at], item, *steps[at:]]
        case Cut():
            return [*steps[:at], END_OF_BODY if item.clean and at else None]
        case Fail():
            error = wire_format.error_event(item.status, item.message, item.code)
            return [*steps[:at], chunk(error), END_OF_BODY]


def refusal(item: Refuse, wire_format: WireFormat) -> bytes:
    body = item.body
    if body is None:
        body = wire_format.error_body(item.status, item.message, item.code)
    if isinstance(body, str):
        body = body.encode()
    encoded = body if isinstance(body, bytes) else orjson.dumps(body)
    return whole_response(item.status, encoded, item.headers)


def _position(steps: list[Step], after: int | None) -> int:
    """The index that follows the headers and `after` events."""
    if after is None:
        return 0
    headers, *events = (
        index for index, step in enumerate(steps) if isinstance(step, bytes) and step != END_OF_BODY
    )
    return [headers, *events[:after]][-1] + 1


def deliver(steps: list[Step], connection: Connection, ping: bytes) -> None:
    for step in steps:
        if isinstance(step, bytes):
            connection.send(step)
        elif isinstance(step, Stall):
            _stall(step, connection, ping)
        elif step is None or connection.ends_within(step):
            raise ConnectionAbortedError


def _stall(stall: Stall, connection: Connection, ping: bytes) -> None:
    stall.reached.set()
    while not stall.released.is_set():
        if connection.ends_within(stall.ping_every or _RELEASE_CHECK_SECONDS):
            stall.abandoned.set()
            raise ConnectionAbortedError
        if stall.ping_every:
            connection.send(chunk(ping))
