"""`App` for scripts that have no event loop."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from oven.generics import NONE, Kind, Output, TypeForm
from oven_app.app import App
from oven_app.bridge import Backlog, Bridge, with_keywords_of
from oven_app.commands import Command, Prompt, Respond, Resume
from oven_app.errors import CommandError
from oven_app.events import Asked, Lagged, TurnEnded
from oven_app.opening import open_app
from oven_app.replies import TurnResult
from oven_app.state import AppState

T = TypeVar("T")


class BlockingApp:
    """The methods of `App`."""

    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._app = bridge.opened.result()

    @property
    def state(self) -> AppState:
        return self._app.state

    def send(self, command: Command[T, Any]) -> T:
        return self._call(lambda app: app.send(command))

    def run(self, command: Command[Any, T]) -> T:
        return self._call(lambda app: app.run(command))

    def prompt(self, text: str, *, output: TypeForm[Output] = NONE) -> TurnResult[Output | None]:
        return self._call(lambda app: app.prompt(text, output=output))

    def resume(
        self, answer: Respond | None = None, *, output: TypeForm[Output] = NONE
    ) -> TurnResult[Output | None]:
        return self._call(lambda app: app.resume(answer, output=output))

    def stream(
        self, command: Prompt | Respond | Resume, *kinds: type[Kind]
    ) -> Iterator[Kind | Asked | TurnEnded | Lagged]:
        return self._iterate(Backlog.of_events(self._app.stream(command, *kinds)))

    def stream_text(self, prompt: str | Prompt | Respond | Resume) -> Iterator[str]:
        text = self._app.stream_text(prompt)
        return self._iterate(Backlog(text.wait, text.take_waiting))

    def watch(self) -> Iterator[AppState]:
        return self._iterate(Backlog.of_states(self._app))

    @contextmanager
    def subscribe(self, *kinds: type[Kind]) -> Iterator[Iterator[Kind | Lagged]]:
        subscription = self._bridge.side.call(lambda: self._app.subscribe(*kinds))
        try:
            yield self._iterate(Backlog.of_events(subscription))
        finally:
            self._bridge.side.soon(subscription.close)

    def _iterate(self, backlog: Backlog[T]) -> Iterator[T]:
        while True:
            try:
                self._call(lambda _: backlog.fill())
            except CommandError:
                backlog.fill_after_close()
            if not backlog.items:
                return
            while backlog.items:
                yield backlog.items.popleft()

    def _call(self, function: Callable[[App], Awaitable[T]]) -> T:
        future = self._bridge.call(function)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C


@with_keywords_of(open_app)
@contextmanager
def open_blocking_app(**options: Any) -> Iterator[BlockingApp]:
    """Takes the keywords of `open_app`."""
    bridge, failed = Bridge(**options), True
    try:
        yield BlockingApp(bridge)
        failed = False
    finally:
        bridge.close(after_error=failed)
        bridge.wait_until_closed()
