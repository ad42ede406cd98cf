"""What a script can hold. A plain string stands for `Say(text)`.

`Cut`, `Fail`, `Stall` and `Paced` wrap another streamed item, and can wrap each other. Their
`after` counts events like a slice: 3 is the first three, -2 is all but the last two.
"""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson


@dataclass(frozen=True)
class Call:
    """A tool call. String arguments are sent as they are, so they can be broken."""

    name: str
    arguments: Mapping[str, Any] | str = field(default_factory=dict)
    id: str | None = None

    @property
    def arguments_json(self) -> str:
        if isinstance(self.arguments, str):
            return self.arguments
        return orjson.dumps(self.arguments).decode()


@dataclass(frozen=True)
class Usage:
    """Token counts. `input` is the whole prompt, of which `cached` and `written` are parts."""

    input: int = 0
    output: int = 0
    cached: int = 0
    written: int = 0
    written_for_an_hour: int = 0  # a part of `written`


@dataclass(frozen=True)
class Say:
    """A reply: thinking, then text, then calls, in deltas of `delta_size` characters.

    `finish` is "stop", "tool_calls", "length" or "content_filter", put into each format's own
    words; any other value is sent as it is.
    """

    text: str = ""
    calls: Sequence[Call] = ()
    thinking: str = ""
    finish: str | None = None
    usage: Usage | None = None
    delta_size: int = 16

    @property
    def reason(self) -> str:
        return self.finish or ("tool_calls" if self.calls else "stop")

    def deltas(self, text: str) -> list[str]:
        return [text[at : at + self.delta_size] for at in range(0, len(text), self.delta_size)]


@dataclass(frozen=True)
class Refuse:
    """An HTTP error: `message` in the format's own error body, or else exactly `body`."""

    status: int
    message: str = "refused by the script"
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | str | Mapping[str, Any] | None = None
    code: str | None = None


@dataclass(frozen=True)
class Raw:
    """A 200 response of exactly these bytes, one HTTP chunk each."""

    chunks: Sequence[bytes]
    content_type: str = "text/event-stream"


@dataclass(frozen=True)
class Cut:
    """Drop the connection after some events or, with `after=None`, before the headers.

    With `clean`, the HTTP body ends properly and only the event stream is unfinished.
    """

    item: "Item" = ""
    after: int | None = None
    clean: bool = False


@dataclass(frozen=True)
class Fail:
    """After some events, end a 200 stream with the error event that stands for `status`."""

    item: "Item" = ""
    after: int = 1
    status: int = 500
    message: str = "failed by the script"
    code: str | None = None


@dataclass(frozen=True)
class Stall:
    """Go silent after some events or, with `after=None`, before the headers.

    `release()` sends the rest. With `ping_every`, only pings are sent meanwhile. `reached` is set
    once the silence begins, and `abandoned` if the client hangs up during it.
    """

    item: "Item" = "released"
    after: int | None = None
    ping_every: float | None = None
    reached: threading.Event = field(default_factory=threading.Event, init=False)
    abandoned: threading.Event = field(default_factory=threading.Event, init=False)
    released: threading.Event = field(default_factory=threading.Event, init=False)

    def release(self) -> None:
        self.released.set()


@dataclass(frozen=True)
class Paced:
    """Wait `seconds` before each event."""

    item: "Item"
    seconds: float


Item = str | Say | Refuse | Raw | Cut | Fail | Stall | Paced
