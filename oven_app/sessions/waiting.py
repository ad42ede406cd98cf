"""What a session holds of a turn that waits for the user, and reading that back."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from attrs import evolve

from oven import Answer, AssistantMessage, Mode, Request, ToolCall, ToolResult, Usage, UserMessage
from oven.frozen import frozen
from oven_app.replies import Denial
from oven_app.sessions.records import Entry, Record


@frozen
class Exchange:
    request: Request
    answer: Answer


@frozen
class Waiting(Record):
    """A request is about to be shown. The rest is what its turn needs to go on."""

    rewinds = True
    session_id: str  # so that a fork does not run the call a second time
    request: Request
    call_id: str  # empty between two steps
    earlier: tuple[Exchange, ...]  # what the same call has asked before
    prompt: str
    text: str
    steps: int
    usage: Usage
    denials: tuple[Denial, ...]
    mode: Mode
    plan_approved: bool
    kept: dict[str, Any]


@frozen
class WaitEnded(Record):
    """The request between two steps was settled."""

    rewinds = True


@frozen
class CallReached(Record):
    """A call has begun or, with a result, ended out of turn. Only in a reply that has asked."""

    rewinds = True
    call_id: str
    result: ToolResult | None = None


@frozen
class TurnKept(Record):
    """`Waiting.kept`, as it is after a call that ran beside the request."""

    rewinds = True
    kept: dict[str, Any]


class Unfinished(NamedTuple):
    """The last step of a session, if it has asked the user."""

    waiting: Waiting
    calls: list[ToolCall]  # those whose results are not in the history
    reached: dict[str, ToolResult | None]

    @property
    def still_waits(self) -> bool:
        call_id = self.waiting.call_id
        is_open = any(call.id == call_id for call in self.calls) and call_id not in self.reached
        return is_open or not call_id


def unfinished_step(branch: Sequence[Entry]) -> Unfinished | None:
    """Looks no further back than the last reply or input."""
    waiting, calls, answered = None, list[ToolCall](), set[str]()
    reached: dict[str, ToolResult | None] = {}
    kept: dict[str, Any] | None = None
    for _, _, value in reversed(branch):
        match value:
            case TurnKept():
                kept = kept or value.kept
            case Waiting():
                waiting = waiting or evolve(value, kept=kept or value.kept)
            case WaitEnded() if not waiting:
                break
            case CallReached(call_id, result):
                reached.setdefault(call_id, result)
            case ToolResult():
                answered.add(value.call_id)
            case AssistantMessage():
                calls = [call for call in value.calls if call.id not in answered]
                break
            case UserMessage():  # the history has closed the calls before it
                break
    return Unfinished(waiting, calls, reached) if waiting else None
