"""What can be put to the user, and what comes back."""

from collections.abc import Awaitable, Callable

from attrs import field

from oven.frozen import frozen
from oven.values import Tagged

NOBODY_TO_ASK = "Nobody can answer in this run. Go on without it, or say what you need."


@frozen
class Request(Tagged):
    id: int = field(default=0, kw_only=True)  # set when the request is shown
    restored: bool = field(default=False, kw_only=True)  # from a session: no turn runs yet


@frozen
class Approval(Request):
    """Yes or no. `subject` is the whole command or path; `reason` says why oven asks."""

    tool: str
    subject: str
    reason: str
    diff: str = ""
    rule: str = ""  # what "always" would allow; empty when "always" is not offered
    call_id: str = ""  # of the call that waits for it, if one does
    session: bool = False  # whether `rule` can also be allowed for this session only
    title: str = ""  # the question, where the tool's name does not imply it


@frozen
class Question(Request):
    """Answered with one of the choices or with free text. `body` is Markdown to read first."""

    text: str
    choices: tuple[str, ...] = ()
    body: str = ""
    secret: bool = False  # the answer must not be shown or remembered


@frozen
class Answer:
    allow: bool = True
    # The answer to a question, the note that goes with a no, or the edited rule of an "always".
    text: str = ""
    always: bool = False
    session: bool = False  # allow the offered rule until the session ends

    @property
    def is_from_nobody(self) -> bool:
        """A front end that has lost its user refuses with these words."""
        return not self.allow and self.text == NOBODY_TO_ASK


Ask = Callable[[Request], Awaitable[Answer]]
