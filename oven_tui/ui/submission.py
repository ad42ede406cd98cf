"""From a typed line to its command, and from the reply to the screen."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from oven_app import (
    Choice,
    Command,
    Complete,
    OvenError,
    Phase,
    Prompt,
    Reply,
    SetMode,
    Shell,
    Slash,
    Steer,
    parse_input,
)
from oven_tui.ui.attachments import Attachments
from oven_tui.ui.client import Client
from oven_tui.ui.dialogs.picker import Picker
from oven_tui.ui.dialogs.session_picker import SessionPicker
from oven_tui.ui.render import notes
from oven_tui.ui.render.markdown import markdown
from oven_tui.ui.terminal import Terminal


class LocalCommand(NamedTuple):
    """A slash command that only a terminal can carry out."""

    description: str
    run: Callable[[], Awaitable[Reply]]


class Submission:
    def __init__(self, terminal: Terminal, client: Client) -> None:
        self._terminal, self._composer, self._client = terminal, terminal.composer, client
        self.local_commands: dict[str, LocalCommand] = {}
        self.attachments = Attachments(terminal, client)
        terminal.keys.add("enter")(lambda _: self.submit_draft())
        terminal.keys.add("tab")(lambda _: self._queue_draft())

    def submit_draft(self, *, steer: bool = True) -> None:
        if not self._composer.text.strip():
            return
        steer = steer and self._client.state.phase is Phase.TURN
        if self._composer.begins_with_paste:  # unseen text is never a command
            self.send((Steer if steer else Prompt)(self._composer.take()))
        else:
            self.submit(self._composer.take(), steer=steer)

    def _queue_draft(self) -> None:
        if self._client.is_busy:
            self.submit_draft(steer=False)

    def submit(self, line: str, *, steer: bool = False) -> None:
        command = parse_input(line, steer=steer)
        if isinstance(command, Slash):
            self._terminal.show(notes.typed, line.strip())
        self.send(command)

    def send(self, command: Command) -> None:
        """Present its reply, or why it was refused, whenever that comes."""
        self._terminal.spawn(self._send(command))

    async def completions(self, line: str) -> list[Choice]:
        choices: list[Choice] = list((await self._client.send(Complete(line))).choices)
        known = {choice.value for choice in choices}
        local = [
            Choice(f"/{name}", f"/{name}", command.description)
            for name, command in self.local_commands.items()
            if f"/{name}".startswith(line.lower()) and f"/{name}" not in known
        ]
        return sorted(choices + local, key=lambda choice: choice.value) if local else choices

    async def _send(self, command: Command) -> None:
        local = self.local_commands.get(command.name) if isinstance(command, Slash) else None
        whole = self.attachments.added_to(command)
        try:
            reply = await (local.run() if local else self._client.send(whole))
        except OvenError as error:
            self._terminal.show(notes.failure, str(error))
            if isinstance(command, Prompt):
                self._composer.restore(command.text)
        else:
            # A shell command is shown as a call, and a mode in the status line.
            if isinstance(reply, Reply) and not isinstance(command, Shell | SetMode):
                self._present(reply)

    def _pick(self, line: str) -> None:
        """Not echoed: the user chose a label, and never saw the line behind it."""
        self.send(parse_input(line))

    def _present(self, reply: Reply) -> None:
        terminal, text = self._terminal, reply.text.rstrip()
        title = text if reply.choices and "\n" not in text else ""
        if text and not title:
            terminal.show(partial(markdown, reflow=True) if reply.markdown else notes.report, text)
        if reply.sessions_for:
            terminal.dialogs.insert(0, SessionPicker(terminal, self._client, reply, self._pick))
        elif reply.choices:
            # Behind any request, which a turn is waiting on.
            terminal.dialogs.insert(0, Picker(terminal, title, reply.choices, self._pick))
        if reply.draft:
            self._composer.restore(reply.draft)
