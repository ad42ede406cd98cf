"""The handle that front ends and scripts hold."""

from collections.abc import AsyncIterator
from typing import Any

from attrs import evolve

from oven.events import Event
from oven.schema import parse
from oven_app.commands import Command, Prompt
from oven_app.replies import TurnResult
from oven_app.runtime.bus import Subscription
from oven_app.runtime.parts import Runtime
from oven_app.runtime.watch import Watcher
from oven_app.state import AppState


class App:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    @property
    def state(self) -> AppState:
        return self._runtime.state.value

    def watch(self) -> AsyncIterator[AppState]:
        """The state now, then the latest after each change, until the app has closed."""
        return Watcher(self._runtime.state)

    def subscribe(self, *kinds: type[Event]) -> Subscription:
        """Events from now on, by default all. Use it with `async with`."""
        return self._runtime.bus.subscribe(*kinds)

    async def send(self, command: Command) -> Any:
        """Returns the command's reply, or raises an `OvenError`. Does not wait for a turn."""
        return await self._runtime.mailbox.send(command)

    async def run(self, command: Command) -> Any:
        """Like `send`, but if the command leads to a turn, returns that turn's `TurnResult`.

        Cancelling the wait cancels the turn.
        """
        return await self._runtime.mailbox.send(command, wait_for_turn=True)

    async def prompt(self, text: str, *, output: Any = None) -> TurnResult:
        """Run a turn to its end. With a type as `output`, the result's `output` is one."""
        result: TurnResult = await self.run(Prompt(text, schema=output))
        if output and result.status == "completed":
            return evolve(result, output=parse(result.output, output))
        return result
