"""What is true now. It holds no history, so publishing it costs the same at any length."""

from enum import StrEnum
from typing import Any, Literal

from attrs import Factory

from oven import Mode, Request, Usage
from oven.frozen import frozen
from oven.messages import NOTHING_SPENT


class Phase(StrEnum):
    IDLE = "idle"
    TURN = "turn"
    SETTLING = "settling"  # what is due after a turn, such as compaction
    TASK = "task"  # a command that needs the conversation to itself
    CANCELLING = "cancelling"
    CLOSING = "closing"
    CLOSED = "closed"


@frozen
class Queued:
    id: int
    kind: Literal["prompt", "steer", "command"]
    text: str


@frozen
class Row:
    text: str
    status: Literal["", "pending", "in_progress", "completed", "failed"] = ""


@frozen
class Panel:
    """A short list that stays in view."""

    title: str
    rows: tuple[Row, ...]


@frozen
class AppState:
    workspace: str
    mode: Mode
    phase: Phase = Phase.IDLE
    activity: str = ""  # the command being run in the task phase
    session_id: str = ""
    title: str = ""  # of the session: its name, or the start of its first prompt
    saved: bool = False  # whether the session can be resumed
    model: str = ""  # empty until one is set up
    queue: tuple[Queued, ...] = ()
    request: Request | None = None
    usage: Usage = NOTHING_SPENT  # of the whole session
    context_tokens: int = 0
    context_window: int = 0
    # Kept because most arise while the app opens, before anyone can have subscribed.
    warnings: tuple[str, ...] = ()
    # These three belong to features, by name.
    status: dict[str, str] = Factory(dict)
    panels: dict[str, Panel] = Factory(dict)
    slices: dict[str, Any] = Factory(dict)
