"""One client's conversation with an app, over any pair of byte streams."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import trio

from oven import OvenError
from oven.errors import explain
from oven.invoke import NOBODY_TO_ASK
from oven.values import to_json
from oven_app.app import App
from oven_app.commands import Respond, Shutdown
from oven_app.phases import Phase
from oven_app.serve.lines import Lines, Receive
from oven_app.serve.protocol import (
    MAX_LINE_BYTES,
    Done,
    Error,
    State,
    read_command,
    read_envelope,
)

FAREWELL_SECONDS = 2
MAX_UNANSWERED = 10_000  # past this, input waits for the client to read its replies


class Client:
    """The client reads at its own pace: the bus holds its backlog, so the app never waits."""

    def __init__(
        self,
        app: App,
        receive: Receive,
        send: Callable[[bytes], Awaitable[object]],
        *,
        owns_app: bool,
    ) -> None:
        self._app, self._send = app, send
        self._owns_app = owns_app  # so that the end of its input closes the app
        self._lines = Lines(receive, MAX_LINE_BYTES)
        self._events = app.subscribe()
        self._state_sent = app.state
        self._is_mid_line = False
        self._writing = trio.StrictFIFOLock()
        self._unanswered = trio.Semaphore(MAX_UNANSWERED)
        self._answered = trio.Event()

    async def serve(self) -> None:
        """Returns when the app has closed. Raises what `send` raises once the client is gone."""
        async with self._events:
            await self._send(to_json(State(self._state_sent)) + b"\n")
            try:
                async with trio.open_nursery() as nursery:
                    reading = trio.CancelScope()
                    nursery.start_soon(self._read, nursery, reading)
                    nursery.start_soon(self._relay_states)
                    await self._relay_events()
                    reading.cancel()
            except* trio.Cancelled:
                # The client should learn how things ended, if it is still reading.
                with trio.move_on_after(FAREWELL_SECONDS, shield=True):
                    if self._owns_app:
                        await self._app.send(Shutdown())
                        await self._relay_events()
                    await self._write()
                raise

    async def _relay_events(self) -> None:
        while await self._events.wait():
            await self._write()

    async def _relay_states(self) -> None:
        async for _ in self._app.watch():
            await self._write()

    async def _read(self, nursery: trio.Nursery, scope: trio.CancelScope) -> None:
        with scope:
            async for line in self._lines:
                await self._unanswered.acquire()
                await nursery.start(self._answer, line)
            if self._owns_app:
                await self._finish_and_close()

    async def _answer(self, line: bytes, task_status: trio.TaskStatus[None]) -> None:
        # Nothing yields between here and the mailbox, so commands arrive in the order written.
        task_status.started()
        ref = None
        try:
            data = read_envelope(line)
            ref, send = data.get("ref"), self._app.run if data.get("wait") else self._app.send
            answer = to_json(Done.of(ref, await send(read_command(data))))
        except (OvenError, TypeError) as error:  # the latter: a reply with no JSON form
            answer = to_json(Error(ref, explain(error)))
        await self._write(answer)
        self._unanswered.release()
        self._answered.set()

    async def _write(self, *answers: bytes) -> None:
        """A reply never overtakes the events and the state that led to it."""
        async with self._writing:
            lines = [to_json(event) for event in self._events.take_waiting()]
            if (state := self._app.state) is not self._state_sent:
                self._state_sent = state
                lines.append(to_json(State(state)))
            if (lines or answers) and not self._is_mid_line:
                self._is_mid_line = True  # for good, if the write is cancelled
                await self._send(b"\n".join([*lines, *answers, b""]))
                self._is_mid_line = False

    async def _finish_and_close(self) -> None:
        """What was asked for still runs, but nobody is left to approve anything."""
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._refuse_requests)
            while self._unanswered.value < MAX_UNANSWERED:
                self._answered = trio.Event()
                await self._answered.wait()
            async for state in self._app.watch():
                if state.phase is Phase.IDLE and not state.queue:
                    break
            nursery.cancel_scope.cancel()
        await self._app.send(Shutdown())

    async def _refuse_requests(self) -> None:
        async for state in self._app.watch():
            if state.request:
                with suppress(OvenError):
                    await self._app.send(Respond(state.request.id, False, NOBODY_TO_ASK))
