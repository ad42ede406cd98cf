"""The handle that front ends and scripts hold."""

from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any, TypeVar, cast

from attrs import evolve

from oven.generics import NONE, Kind, Output, TypeForm
from oven.lazy import lazy
from oven.schema import parse
from oven_app.commands import Command, Prompt, Respond, Resume
from oven_app.events import Asked, Lagged, TurnEnded
from oven_app.replies import TurnResult
from oven_app.runtime.bus import Subscription
from oven_app.runtime.parts import Runtime
from oven_app.runtime.watch import Watcher
from oven_app.state import AppState

if TYPE_CHECKING:
    from oven_app.runtime import text_stream, turn_stream
else:
    text_stream = lazy("oven_app.runtime.text_stream")
    turn_stream = lazy("oven_app.runtime.turn_stream")

T = TypeVar("T")


class App:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    @property
    def state(self) -> AppState:
        return self._runtime.state.value

    def watch(self) -> AsyncIterator[AppState]:
        """The state now, then the latest after each change, until the app has closed."""
        return Watcher(self._runtime.state)

    def subscribe(self, *kinds: type[Kind]) -> Subscription[Kind | Lagged]:
        """Events from now on, by default all. Use it with `async with`."""
        return self._runtime.bus.subscribe(*kinds)

    def stream(
        self, command: Prompt | Respond | Resume, *kinds: type[Kind]
    ) -> Subscription[Kind | Asked | TurnEnded | Lagged]:
        """Sends the command, and gives its turn's events until that ends or needs a `Respond`."""
        return turn_stream.TurnStream(self._runtime, command, kinds)

    def stream_text(self, prompt: str | Prompt | Respond | Resume) -> "text_stream.TextStream":
        """Like `stream`, but only the words of the answer. Raises `OvenError` if the turn fails."""
        command = Prompt(prompt) if isinstance(prompt, str) else prompt
        return text_stream.TextStream(self.stream(command, *text_stream.KINDS))

    async def send(self, command: Command[T, Any]) -> T:
        """Returns the command's reply, or raises an `OvenError`. Does not wait for a turn."""
        return cast(T, await self._runtime.mailbox.send(command))

    async def run(self, command: Command[Any, T]) -> T:
        """Like `send`, but if the command leads to a turn, returns that turn's `TurnResult`.

        Cancelling the wait cancels the turn.
        """
        reply: T = await self._runtime.mailbox.send(command, wait_for_turn=True)
        # So that the caller finds the turn in what its own observers have collected.
        await self._runtime.bus.let_observers_catch_up(seconds=0.2)
        return reply

    async def prompt(
        self, text: str, *, output: TypeForm[Output] = NONE
    ) -> TurnResult[Output | None]:
        """Run a turn to its end. With a type as `output`, the result's `output` is one."""
        return _with_output(await self.run(Prompt(text, schema=output)), output)

    async def resume(
        self, answer: Respond | None = None, *, output: TypeForm[Output] = NONE
    ) -> TurnResult[Output | None]:
        """Answer, and run the turn that waits to its end. `output` is its prompt's type again."""
        return _with_output(await self.run(Resume(answer, output)), output)


def _with_output(result: TurnResult, kind: Any) -> TurnResult:
    if kind and result and result.status == "completed":  # a request outside a turn has no result
        return evolve(result, output=parse(result.output, kind))
    return result
