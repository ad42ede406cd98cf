"""All that one session sends to the editor, in order."""

from contextlib import suppress
from typing import Any

import trio

from oven_app import App, CommandError, Complete, GetHistory
from oven_app.serve.acp import options
from oven_app.serve.acp.jsonrpc import Json, Peer
from oven_app.serve.acp.updates import Updates


class Outlet:
    """The editor reads at its own pace: the bus holds its backlog, so the app never waits."""

    def __init__(self, app: App, peer: Peer, *, shows_notices: bool) -> None:
        self.updates = Updates(app.state.workspace, shows_notices=shows_notices)
        self._app, self._peer = app, peer
        self._session = {"sessionId": app.state.session_id}
        self._events = app.subscribe()
        self._early_warnings = app.state.warnings  # the later ones are events
        self._in_order = trio.StrictFIFOLock()
        self._postponed: list[Json] = []
        self._chosen = (app.state.mode, app.state.model)
        self._models: dict[str, None] = {}  # an ordered set

    async def relay(self) -> None:
        """Returns when the app has closed."""
        await self.flush(*(self.updates.notice(text, "warning") for text in self._early_warnings))
        await self.offer_commands()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._relay_states)
            while await self._events.wait():
                await self.flush()

    async def replay(self) -> None:
        for message in await self._app.send(GetHistory()):
            await self._write(self.updates.of_saved(message))

    async def offer_commands(self) -> None:
        with suppress(CommandError):  # the app has closed, or its help is switched off
            completions = await self._app.send(Complete("/"))
            await self.flush(*self.updates.of_commands(completions.choices))

    async def list_models(self) -> None:
        """Those that are ready. One that was in use stays, so that the user can go back to it."""
        with suppress(CommandError):
            ready = (await self._app.send(Complete("/model "))).choices
            # A label that ends in a slash is a provider without a model.
            self._models |= dict.fromkeys(m.label for m in ready if not m.label.endswith("/"))

    def options(self) -> list[Json]:
        return options.of_state(self._app.state, list(self._models))

    async def flush(self, *last: Json) -> None:
        """Send what has happened so far, and then `last`."""
        async with self._in_order:
            events = self._events.take_waiting()
            updates, self._postponed = self._postponed, []
            updates += [update for event in events for update in self.updates.of_event(event)]
            updates += self.updates.of_state(self._app.state)
            await self._write([*updates, *self._changed_options(), *last])

    def send_soon(self, update: Json) -> None:
        """With the next flush, for a task that may have been cancelled."""
        self._postponed.append(update)

    async def say(self, markdown: str) -> None:
        await self.flush()
        await self.flush(self.updates.message(markdown))

    async def request(self, method: str, **params: Any) -> Any:
        return await self._peer.request(method, self._session | params)

    def _changed_options(self) -> list[Json]:
        if (chosen := (self._app.state.mode, self._app.state.model)) == self._chosen:
            return []
        self._chosen = chosen
        return [{"sessionUpdate": "config_option_update", "configOptions": self.options()}]

    async def _relay_states(self) -> None:
        async for _ in self._app.watch():
            await self.flush()

    async def _write(self, updates: list[Json]) -> None:
        params = ({**self._session, "update": update} for update in updates)
        await self._peer.write(*({"method": "session/update", "params": each} for each in params))
