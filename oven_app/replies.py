"""What commands reply with, and how a turn ended."""

from typing import Any, Literal

from oven import LimitReached, Usage
from oven.errors import explain, root_cause
from oven.frozen import frozen
from oven.generics import NONE, Generic, Held
from oven.messages import NOTHING_SPENT
from oven_app.errors import ConfigError


@frozen
class Choice:
    """An entry of a picker or a completion menu. `value` is a whole line, as if typed."""

    label: str
    value: str
    description: str = ""


@frozen
class Reply:
    """A command's reply, in a form that any front end can present."""

    text: str = ""
    markdown: bool = False
    choices: tuple[Choice, ...] = ()
    draft: str = ""  # for the composer
    data: Any = None  # the same facts for programs
    sessions_for: str = ""  # if the choices are sessions, the `line` to search them with


@frozen
class Denial:
    tool: str
    subject: str
    reason: str


@frozen
class Change:
    path: str  # from the workspace; absolute if it is outside
    kind: Literal["added", "modified", "deleted"]
    uncertain: bool = False  # it changed while a command ran, perhaps not by that command


@frozen
class Check:
    """The last run of a command that tests or builds."""

    command: str
    outcome: Literal["passed", "failed", "skipped", "unknown"]
    stale: bool = False  # files other than prose changed after it


@frozen
class TurnResult(Generic[Held]):
    status: Literal["completed", "cancelled", "failed"]
    text: str = ""  # the last thing the model said
    session_id: str = ""
    usage: Usage = NOTHING_SPENT
    denials: tuple[Denial, ...] = ()
    error: str | None = None
    limit_reached: bool = False
    output: Held = NONE  # the value that a prompt with a schema ended in
    misconfigured: bool = False  # a flag or a setting is wrong, so trying again will not help
    # From the record, whatever the model said.
    changes: tuple[Change, ...] = ()
    checks: tuple[Check, ...] = ()  # the latest last
    receipt: str = ""  # both in a line, for people

    @property
    def is_in_doubt(self) -> bool:
        """Whether checks ran, and do not show that the files work as they are now.

        So is a turn that claims a fix, and has neither changed nor checked anything.
        """
        if not (self.checks or self.changes):
            return bool(self.receipt)
        outcomes = {check.outcome for check in self.checks if not check.stale}
        return bool(self.checks) and outcomes != {"passed"}

    @classmethod
    def of_error(cls, error: BaseException) -> "TurnResult":
        cause = root_cause(error)
        return cls(
            "failed",
            error=explain(error),
            limit_reached=isinstance(cause, LimitReached),
            misconfigured=isinstance(cause, ConfigError),
        )
