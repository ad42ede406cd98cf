"""How commands reach the actor, and how their replies come back."""

import math
from collections.abc import Callable
from contextvars import copy_context
from typing import Any, NamedTuple

import trio

from oven_app.commands import Command, Resume, Shutdown
from oven_app.errors import CommandError

CLOSED = "The app has closed."


class PendingCommand:
    """A command and the sender who waits for its reply. Only the first reply counts."""

    def __init__(
        self,
        command: Command,
        waits_for_turn: bool = False,
        on_reply: Callable[[Any], None] = lambda outcome: None,
    ) -> None:
        self.sent = command
        self.command = command  # or what a handler has made of it
        self.waits_for_turn = waits_for_turn
        self.context = copy_context()  # the sender's
        self.resumes: Resume | None = None  # if `command` stands for a turn that waited
        self.has_begun = False  # it has started or joined a turn, or other work
        self._on_reply = on_reply
        self._outcome: Any = None
        self._answered = trio.Event()

    def reply(self, outcome: Any) -> None:
        """An exception is raised in the sender."""
        if not self._answered.is_set():
            self._outcome = outcome
            self._answered.set()
            self._on_reply(outcome)

    async def outcome(self) -> Any:
        await self._answered.wait()
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome


class Abandoned(NamedTuple):
    """Whoever waited for this command's turn was cancelled."""

    pending: PendingCommand


class Finished(NamedTuple):
    """The actor's foreground child is done."""

    outcome: Any


class Mailbox:
    def __init__(self) -> None:
        # Unbounded, but each sender waits for its reply.
        self._sender, self.incoming = trio.open_memory_channel[
            PendingCommand | Abandoned | Finished
        ](math.inf)
        self._closed = False

    def post(self, mail: PendingCommand | Abandoned | Finished) -> None:
        if not self._closed:
            self._sender.send_nowait(mail)
        elif isinstance(mail, PendingCommand):
            mail.reply(None if isinstance(mail.command, Shutdown) else CommandError(CLOSED))

    async def send(self, command: Command, *, wait_for_turn: bool = False) -> Any:
        if not isinstance(command, Command):
            raise CommandError(f"{command!r} is not a command. To send text, use Prompt(text).")
        pending = PendingCommand(command, wait_for_turn)
        self.post(pending)
        try:
            return await pending.outcome()
        except trio.Cancelled:
            if wait_for_turn:
                self.post(Abandoned(pending))
            raise

    def close(self) -> None:
        """Refuse what still waits, and all that comes later."""
        self._closed = True
        for _ in range(self.incoming.statistics().current_buffer_used):
            self.post(self.incoming.receive_nowait())
