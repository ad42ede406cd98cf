"""`App` for asyncio programs. Not imported by `oven_app`, as asyncio is slow to load."""

import asyncio
import functools
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import trio

from oven.events import Event
from oven_app.app import App
from oven_app.bridge import Bridge
from oven_app.commands import Command
from oven_app.replies import TurnResult
from oven_app.state import AppState

T = TypeVar("T")


class AsyncioApp:
    def __init__(self, bridge: Bridge, app: App) -> None:
        self._bridge = bridge
        self._app = app

    @property
    def state(self) -> AppState:
        return self._app.state

    async def send(self, command: Command) -> Any:
        return await self._call(lambda app: app.send(command))

    async def prompt(self, text: str, *, output: Any = None) -> TurnResult:
        return await self._call(lambda app: app.prompt(text, output=output))

    async def watch(self) -> AsyncIterator[AppState]:
        states = self._app.watch()
        while state := await self._call(lambda _: anext(states, None)):
            yield state

    @asynccontextmanager
    async def subscribe(self, *kinds: type[Event]) -> AsyncIterator[AsyncIterator[Event]]:
        subscription = await self._call(lambda app: app.subscribe(*kinds).__aenter__())

        async def events() -> AsyncIterator[Event]:
            while batch := await self._call(lambda _: subscription.next_batch()):
                for event in batch:
                    yield event

        try:
            yield events()
        finally:
            self._bridge.call(lambda _: subscription.__aexit__())

    async def _call(self, function: Callable[[App], Awaitable[T]]) -> T:
        return await asyncio.wrap_future(self._bridge.call(function))


@asynccontextmanager
async def open_asyncio_app(**options: Any) -> AsyncIterator[AsyncioApp]:
    """Takes the keywords of `open_app`. Async tools and `on_request` run on the caller's loop."""
    options["tools"] = [_on_this_loop(tool) for tool in options.get("tools", ())]
    options["on_request"] = _on_this_loop(options.get("on_request"))
    bridge = Bridge(**options)
    try:
        yield AsyncioApp(bridge, await asyncio.wrap_future(bridge.opened))
    finally:
        await asyncio.wrap_future(bridge.close())


def _on_this_loop(function: Any) -> Any:
    if not inspect.iscoroutinefunction(function):
        return function
    loop = asyncio.get_running_loop()

    @functools.wraps(function)
    async def from_trio(*arguments: Any, **keywords: Any) -> Any:
        future = asyncio.run_coroutine_threadsafe(function(*arguments, **keywords), loop)
        try:
            return await trio.to_thread.run_sync(future.result, abandon_on_cancel=True)
        finally:
            future.cancel()

    return from_trio
