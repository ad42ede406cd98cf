"""`App` for asyncio programs. `oven_app` imports it only on use, as asyncio is slow to load."""

from collections.abc import AsyncIterator, Coroutine
from contextlib import ExitStack, asynccontextmanager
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
from oven_app.threads.sides import AsyncioSide, run_on

T = TypeVar("T")


class AsyncioApp:
    """The methods of `App`."""

    def __init__(self, bridge: Bridge) -> None:
        self._side = bridge.side
        self._app: App = bridge.opened.result()

    @property
    def state(self) -> AppState:
        return self._app.state

    async def send(self, command: Command[T, Any]) -> T:
        return await self._call(self._app.send(command))

    async def run(self, command: Command[Any, T]) -> T:
        return await self._call(self._app.run(command))

    async def prompt(
        self, text: str, *, output: TypeForm[Output] = NONE
    ) -> TurnResult[Output | None]:
        return await self._call(self._app.prompt(text, output=output))

    async def resume(
        self, answer: Respond | None = None, *, output: TypeForm[Output] = NONE
    ) -> TurnResult[Output | None]:
        return await self._call(self._app.resume(answer, output=output))

    def stream(
        self, command: Prompt | Respond | Resume, *kinds: type[Kind]
    ) -> AsyncIterator[Kind | Asked | TurnEnded | Lagged]:
        return _Iterator(self, Backlog.of_events(self._app.stream(command, *kinds)))

    def stream_text(self, prompt: str | Prompt | Respond | Resume) -> AsyncIterator[str]:
        text = self._app.stream_text(prompt)
        return _Iterator(self, Backlog(text.wait, text.take_waiting))

    def watch(self) -> AsyncIterator[AppState]:
        return _Iterator(self, Backlog.of_states(self._app))

    @asynccontextmanager
    async def subscribe(self, *kinds: type[Kind]) -> AsyncIterator[AsyncIterator[Kind | Lagged]]:
        closing = ExitStack()

        async def begin() -> Backlog[Kind | Lagged]:
            subscription = self._app.subscribe(*kinds)
            closing.callback(subscription.close)
            return Backlog.of_events(subscription)

        try:
            yield _Iterator(self, await self._call(begin()))
        finally:
            self._side.soon(closing.close)

    async def _call(self, coroutine: Coroutine[Any, Any, T]) -> T:
        return await run_on(self._side, AsyncioSide(), coroutine)


class _Iterator(AsyncIterator[T]):
    """No generator, which a timeout would end for good."""

    def __init__(self, app: AsyncioApp, backlog: Backlog[T]) -> None:
        self._app, self._backlog = app, backlog

    async def __anext__(self) -> T:
        backlog = self._backlog
        try:
            if not backlog.items:
                await self._app._call(backlog.fill())
        except CommandError:
            backlog.fill_after_close()
        if not backlog.items:
            raise StopAsyncIteration
        return backlog.items.popleft()


@with_keywords_of(open_app)
@asynccontextmanager
async def open_asyncio_app(**options: Any) -> AsyncIterator[AsyncioApp]:
    """Takes the keywords of `open_app`. The program's coroutines run on the caller's loop."""
    loop = AsyncioSide()
    bridge, failed = Bridge(loop, **options), True
    try:
        await loop.wait(bridge.opened)
        yield AsyncioApp(bridge)
        failed = False
    finally:
        await loop.wait_while_cancelled(bridge.close(after_error=failed))
        bridge.wait_until_closed()
