"""One client's conversation with an app, over any pair of byte streams."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import trio

from oven import OvenError
from oven.asking import NOBODY_TO_ASK
from oven.schema import parse
from oven_app import App, Cancel, Phase, Respond, Resume, Shutdown, explain, to_json
from oven_app.serve.lines import Lines, Receive
from oven_app.serve.protocol import (
    MAX_LINE_BYTES,
    Done,
    Error,
    State,
    read_command,
    read_envelope,
)

# How long a client gets to read the end. One that is only attached must not hold up an exit.
FAREWELL_SECONDS = 2
ATTACHED_FAREWELL_SECONDS = 0.5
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
        self._is_gone = False
        self._responded_to = 0  # the last request that it has settled, which may still be in view
        self._writing = trio.StrictFIFOLock()
        self._unanswered = trio.Semaphore(MAX_UNANSWERED)
        self._answered = trio.Event()

    async def serve(self) -> None:
        """Returns when the app has closed, or the client has gone and what it asked for is done."""
        # Shielded, so that no line is cut and the client learns how things ended.
        talk, ended = trio.CancelScope(shield=True), trio.Event()
        async with self._events, trio.open_nursery() as nursery:
            nursery.start_soon(self._talk, talk, ended)
            try:
                await ended.wait()
            except trio.Cancelled:
                if self._owns_app:
                    talk.relative_deadline = FAREWELL_SECONDS
                    with trio.CancelScope(shield=True):
                        await self._app.send(Shutdown())
                else:
                    talk.relative_deadline = ATTACHED_FAREWELL_SECONDS
                    self._events.close()
                raise

    async def _talk(self, scope: trio.CancelScope, ended: trio.Event) -> None:
        with scope:
            await self._deliver([to_json(State(self._state_sent))])
            async with trio.open_nursery() as nursery:
                reading = trio.CancelScope()
                nursery.start_soon(self._read, nursery, reading)
                await self._relay()
                if not self._is_gone:  # what it wrote before it left still counts
                    reading.cancel()
        ended.set()

    async def _relay(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._relay_states)
            while await self._events.wait():
                await self._write()
            await self._write()
            nursery.cancel_scope.cancel()

    async def _relay_states(self) -> None:
        async for _ in self._app.watch():
            await self._write()

    async def _read(self, nursery: trio.Nursery, scope: trio.CancelScope) -> None:
        with scope, suppress(trio.BrokenResourceError):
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
            ref = data.get("ref")
            send = (
                self._app.run if parse(data.get("wait") or False, bool, "wait") else self._app.send
            )
            command = read_command(data)
            if isinstance(command, Respond | Resume | Cancel) and self._app.state.request:
                self._responded_to = self._app.state.request.id
            answer = to_json(Done.of(ref, await send(command)))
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
            await self._deliver([*lines, *answers])

    async def _deliver(self, lines: list[bytes]) -> None:
        try:
            if lines and not self._is_gone:
                await self._send(b"\n".join([*lines, b""]))
        except trio.BrokenResourceError:
            self._is_gone = True
            self._events.close()

    async def _finish_and_close(self) -> None:
        """What was asked for still runs, but nobody is left to approve anything.

        A turn that is waiting for an answer already is left in the session instead.
        """
        state = self._app.state
        if state.request and state.phase is Phase.TURN and state.request.id != self._responded_to:
            await self._app.send(Shutdown())
            return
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
            if state.request and not state.request.restored:
                with suppress(OvenError):
                    await self._app.send(Respond(state.request.id, False, NOBODY_TO_ASK))
