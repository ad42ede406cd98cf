"""`App` for scripts that have no event loop."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from oven.events import Event
from oven_app.app import App
from oven_app.bridge import Bridge
from oven_app.commands import Command
from oven_app.replies import TurnResult
from oven_app.state import AppState

T = TypeVar("T")


class BlockingApp:
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._app = bridge.opened.result()

    @property
    def state(self) -> AppState:
        return self._app.state

    def send(self, command: Command) -> Any:
        return self._call(lambda app: app.send(command))

    def prompt(self, text: str, *, output: Any = None) -> TurnResult:
        return self._call(lambda app: app.prompt(text, output=output))

    def watch(self) -> Iterator[AppState]:
        states = self._app.watch()
        while state := self._call(lambda _: anext(states, None)):
            yield state

    @contextmanager
    def subscribe(self, *kinds: type[Event]) -> Iterator[Iterator[Event]]:
        subscription = self._call(lambda app: app.subscribe(*kinds).__aenter__())

        def events() -> Iterator[Event]:
            while batch := self._call(lambda _: subscription.next_batch()):
                yield from batch

        try:
            yield events()
        finally:
            self._bridge.call(lambda _: subscription.__aexit__())

    def _call(self, function: Callable[[App], Awaitable[T]]) -> T:
        future = self._bridge.call(function)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C


@contextmanager
def open_blocking_app(**options: Any) -> Iterator[BlockingApp]:
    """Takes the keywords of `open_app`."""
    bridge = Bridge(**options)
    try:
        yield BlockingApp(bridge)
    finally:
        bridge.close().result()
