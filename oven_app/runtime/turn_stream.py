"""A command, and the events of its turn until that ends or needs the user."""

from typing import TYPE_CHECKING

from oven.events import Event
from oven.generics import Kind
from oven_app.commands import Prompt, Respond, Resume
from oven_app.errors import CommandError
from oven_app.events import Asked, TurnEnded
from oven_app.runtime.bus import Subscription
from oven_app.runtime.mailbox import CLOSED, PendingCommand

if TYPE_CHECKING:
    from oven_app.runtime.parts import Runtime


class TurnStream(Subscription[Kind]):
    """It can be made on any thread, as the first wait sends the command."""

    def __init__(
        self, runtime: "Runtime", command: Prompt | Respond | Resume, kinds: tuple[type[Event], ...]
    ) -> None:
        if not isinstance(command, Prompt | Respond | Resume):
            raise CommandError(f"`stream` takes Prompt(text), Respond or Resume, not {command!r}.")
        super().__init__(runtime.bus, kinds and (*kinds, Asked, TurnEnded))
        self._runtime = runtime
        self._command = Resume(command) if isinstance(command, Respond) else command
        self._pending: PendingCommand | None = None
        self._refusal: Exception | None = None

    async def wait(self) -> bool:
        if not self._pending:
            self._send()
        if not (has_more := await super().wait()):
            self._raise_refusal()
        return has_more

    def take_waiting(self) -> list[Kind]:
        if not self._pending:
            raise CommandError(CLOSED)
        if not (events := super().take_waiting()):
            self._raise_refusal()
        return events

    def offer(self, event: Event, seq: int, agent: str) -> None:
        # Whoever has asked, the command gets no further without an answer.
        is_last = isinstance(event, Asked) and self._runtime.user_requests.waits_for_respond
        if is_last or (self._pending and self._pending.has_begun):
            super().offer(event, seq, agent)
        if is_last:
            self.close()

    def _send(self) -> None:
        runtime = self._runtime
        self._pending = PendingCommand(self._command, waits_for_turn=True, on_reply=self._end)
        runtime.bus.subscriptions.add(self)
        runtime.mailbox.post(self._pending)
        if isinstance(self._command, Prompt) and (request := runtime.state.value.request):
            self.offer(Asked(request), runtime.bus.seq, "")

    def _end(self, outcome: object) -> None:
        if isinstance(outcome, Exception):
            self._refusal = outcome
        self.close()

    def _raise_refusal(self) -> None:
        if self._refusal:
            raise self._refusal
