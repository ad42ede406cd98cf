"""What a front end can tell the app."""

import re
from typing import Any, Literal

from oven import Mode
from oven.frozen import frozen
from oven.generics import Generic, Ran, Sent
from oven.messages import Image, Message
from oven.values import Tagged
from oven_app.replies import Reply, TurnResult

# Thai, Chinese, Japanese and their punctuation are in this range, and put no space around a name.
UNSPACED = "\u0e00-\u1dff\u2000-\U0010ffff"
MENTION_SIGN = rf"(?<![^\s(\[{UNSPACED}])@"


class Command(Tagged, Generic[Sent, Ran]):
    """`Command[R]` is one that replies with an `R`."""

    __slots__ = ()


@frozen
class Prompt(Command[int, TurnResult]):
    """Start a turn, or queue one if the app is busy. Replies with the input's id."""

    text: str
    images: tuple[Image, ...] = ()
    # The turn must end in a value that fits: a JSON Schema, its file, "report", or a type.
    schema: Any = None
    # Text that the user did not write, such as a piped diff. No mention in it is acted on.
    context: str = ""
    # The mentions, such as "@~/notes.txt", that the user typed or dropped, and did not paste.
    # Only these are attached from outside the workspace.
    own_mentions: tuple[str, ...] = ()


@frozen
class Steer(Prompt):
    """Join the running turn at its next step. With no turn to join, or a schema, it is a prompt."""


@frozen
class TakeBack(Command[Reply]):
    """Remove a queued input, by default the last. Replies with its text as a draft."""

    id: int | None = None


@frozen
class Cancel(Command[None]):
    """Stop what is running, or the turn that waits since a restart. Queued input stays."""


@frozen
class MoveToBackground(Command[Reply]):
    """Let the shell commands that are running go on as jobs. The turn stops waiting for them."""


@frozen
class FitImage(Command[Image]):
    """Replies with the `Image` for a prompt that these bytes make: checked, and shrunk to fit."""

    base64: str


@frozen
class Respond(Command[None]):
    """Answer the pending request, which has this id."""

    id: int
    allow: bool = True
    text: str = ""
    always: bool = False
    session: bool = False


@frozen
class Resume(Command[int | None, TurnResult]):
    """Answer as `Respond` does, but lead to the turn, so that `run` returns its result.

    With no answer, a turn that has waited since before a restart puts its request again.
    """

    answer: Respond | None = None
    schema: Any = None  # the turn's type again, as a session holds only its JSON Schema


@frozen
class SetMode(Command[Reply]):
    """Change the mode for every call that has not yet passed the gate."""

    mode: Mode


@frozen
class SetModel(Command[Reply]):
    """Use another model or profile from the next step on."""

    model: str


@frozen
class Undo(Command[Reply]):
    """Take back the last exchange. With `preview`, only say what that would do.

    Files that someone else may have changed stop it, unless `keep` leaves them or `force`
    overwrites them.
    """

    preview: bool = False
    keep: bool = False
    force: bool = False


@frozen
class Redo(Command[Reply]):
    """Bring back what the last undo took. `keep` and `force` are as for `Undo`."""

    keep: bool = False
    force: bool = False


@frozen
class Recover(Command[Reply]):
    """Bring back the files that an undo replaced, or only `paths`. With no number, list them."""

    number: int | None = None
    paths: tuple[str, ...] = ()
    keep: bool = False
    force: bool = False


@frozen
class Compact(Command[Reply]):
    """Replace the history with a summary of it."""

    guidance: str = ""


@frozen
class Shell(Command[Reply]):
    """Run the user's own command. The model sees it and its output with the next prompt."""

    command: str
    at_once: bool = False  # if it only reads, it does not wait for the running turn


@frozen
class Slash(Command[Any]):
    """Run a slash command, named without its slash."""

    name: str
    arguments: str = ""
    # For the prompt that the command makes, if it makes one.
    schema: Any = None
    context: str = ""
    images: tuple[Image, ...] = ()
    own_mentions: tuple[str, ...] = ()


@frozen
class Complete(Command[Reply]):
    """Replies with `Choice`s for a half-typed slash command or `@file` at the end of `line`."""

    line: str


@frozen
class GetHistory(Command[tuple[Message, ...]]):
    """Replies with the messages that the model sees, or the last few."""

    last: int | None = None


@frozen
class ListExtensions(Command[Reply]):
    """Replies with each feature and extension, and what became of it."""


@frozen
class ListPrompts(Command[Reply]):
    """Replies with what was typed in this folder before, as `/history` does."""


@frozen
class ListModels(Command[Reply]):
    """Replies with the models that are ready, or with all that one provider has."""

    provider: str = ""


@frozen
class Setup(Command[Reply]):
    """Ask for a provider and its key, and save them."""


@frozen
class Login(Command[Reply]):
    """Sign in with ChatGPT. The page's address is in a `Question`, or unattended in a `Notice`."""

    open_browser: bool = True


@frozen
class Logout(Command[Reply]):
    """Sign out of ChatGPT, and revoke the tokens."""


@frozen
class Trust(Command[Reply]):
    """Show or decide on this project's trust. With a `fingerprint`, yes is only to that version."""

    action: Literal["show", "ask", "yes", "revoke"] = "show"
    fingerprint: str = ""


@frozen
class Doctor(Command[Reply]):
    """Check the set-up. Replies with a `Row` for each check."""

    online: bool = False  # also make one tiny exchange with the model


@frozen
class ShowOutput(Command[Reply]):
    """Replies with a stored output, `[SESSION/]ID`. Without `first` or `search`, its first page."""

    id: str
    first: int | None = None
    last: int | None = None
    search: str = ""


@frozen
class ManageSessions(Command[Reply]):
    """List saved sessions, show or delete those with `ids`, or prune those older than `days`.

    `atif` is like `show`, with the session's trajectory as the reply's `data`.
    """

    action: Literal["list", "show", "atif", "rm", "prune"] = "list"
    ids: tuple[str, ...] = ()
    days: float | None = None
    all_folders: bool = False
    preview: bool = False
    search: str = ""  # lists only the sessions that have all of these words


@frozen
class SearchSessions(Command[Reply]):
    """Replies at once with the other sessions that have these words, as choices for `line`.

    While `data["unread"]` is above 0, sending it again finds more.
    """

    text: str
    line: str = "/resume"


@frozen
class PreviewSession(Command[Reply]):
    """Replies with a session's passages that have these words, or with how it ended."""

    id: str
    text: str = ""


@frozen
class ManageProfiles(Command[Reply]):
    """List profiles, or add, remove or make the default the one with this `name`."""

    action: Literal["list", "add", "remove", "default"] = "list"
    name: str = ""
    model: str = ""
    effort: str = ""


@frozen
class ManageMemory(Command[Reply]):
    """List memories, or act on one, `[SCOPE] ID`. Without `text`, an edit replies with a draft."""

    action: Literal["list", "show", "edit", "remove"] = "list"
    name: str = ""
    text: str = ""


@frozen
class ManageMcp(Command[Reply]):
    """Show or change MCP servers. `words` are the arguments of `oven mcp`."""

    words: tuple[str, ...] = ()


@frozen
class Shutdown(Command[None]):
    """Cancel what is running, save, and close the app. A turn that waits for an answer stays."""

    patience: float = 0  # seconds for calls that were approved, or run beside a request, to finish


def parse_input(line: str, *, steer: bool = False) -> Command:
    """The command that a typed line stands for. "/usr/bin is full" is a prompt."""
    if slash := re.fullmatch(r"/([\w:-]+)(?:\s+(.*))?", line.strip(), re.DOTALL):
        return Slash(slash[1].lower(), slash[2] or "")
    if line.startswith("!") and line[1:].strip():
        return Shell(line[1:].strip(), at_once=steer)
    return Steer(line) if steer else Prompt(line)


def unfinished_mention(line: str) -> re.Match[str] | None:
    """The `@file` that a half-typed line ends in. Its group is what follows the sign."""
    rest = rf'("[^"\n]*|(?:(?!{MENTION_SIGN})\S)*)\Z'
    return re.compile(MENTION_SIGN + rest).search(line, max(len(line) - 1_000, 0))
