"""What an agent reports while it works."""

from collections.abc import Callable
from typing import Literal

from attrs import field

from oven.frozen import frozen
from oven.messages import AssistantMessage, ToolCall, ToolResult
from oven.values import Tagged


@frozen
class Event(Tagged):
    """A bus stamps each event with its number and, for a subagent's, that agent's id."""

    seq: int = field(default=0, kw_only=True)
    agent: str = field(default="", kw_only=True)


Emit = Callable[[Event], None]


@frozen
class Delta(Event):
    """A piece of a stream. For a slow observer it stands for the last `merged` events."""

    text: str
    call_id: str = ""
    merged: int = field(default=1, kw_only=True)


@frozen
class TextDelta(Delta):
    """A piece of the model's answer."""


@frozen
class ThinkingDelta(Delta):
    """A piece of the model's reasoning."""


@frozen
class OutputDelta(Delta):
    """A piece of a running call's output."""


@frozen
class StepStarted(Event):
    """A request goes to the model."""

    model: str


@frozen
class Retrying(Event):
    """The request is repeated after `delay` seconds. Discard the deltas of the failed attempt."""

    reason: str
    attempt: int = 1
    delay: float = 0.0


@frozen
class Replied(Event):
    """The model's reply is whole and saved."""

    message: AssistantMessage


@frozen
class CallStarted(Event):
    """A call passed the gate and runs. `subject` is its command, path or pattern."""

    call: ToolCall
    subject: str


@frozen
class CallDenied(Event):
    """The gate or the user refused a call."""

    call: ToolCall
    subject: str
    reason: str


@frozen
class CallDoneEarly(Event):
    """A call is done, but its `CallEnded` waits for those of earlier calls."""

    call_id: str
    is_error: bool


@frozen
class CallEnded(Event):
    """A call's result is saved. Comes once for every call, in the order asked."""

    call: ToolCall
    subject: str
    result: ToolResult
    seconds: float


@frozen
class Notice(Event):
    """Something the user should know."""

    text: str
    level: Literal["info", "warning"] = "info"
