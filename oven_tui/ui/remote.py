"""The UI's connection to an app in another process."""

import asyncio
import itertools
import socket
import sys
from contextlib import suppress
from typing import Any

from oven_app import AppState, Command, CommandError, Event, Phase
from oven_app.serve.protocol import LOST, Done, Error, State, read_output, write_command
from oven_tui.ui.connection import Update

GONE = "The session has closed."


class RemoteConnection:
    """Leaving it leaves the app running."""

    def __init__(self, connection: socket.socket) -> None:
        self.app_lives_on = True
        self._socket = connection
        self._refs = itertools.count(1)
        self._replies: dict[int, asyncio.Future[Any]] = {}
        self._state: AppState | None = None
        self._events: list[Event] = []
        self._failure: CommandError | None = None
        self._news = asyncio.Event()
        self._reading: asyncio.Task[None] | None = None

    async def receive(self) -> Update | None:
        if not self._reading:
            reader, self._writer = await asyncio.open_unix_connection(
                sock=self._socket, limit=sys.maxsize
            )
            self._reading = asyncio.create_task(self._read(reader))
        if self.app_lives_on:
            await self._news.wait()
        if not self._news.is_set() or not self._state:
            if self._failure:
                raise self._failure
            return None
        self._news.clear()
        events, self._events = self._events, []
        return Update(self._state, events)

    async def send(self, command: Command) -> Any:
        if not self._reading or not self.app_lives_on:
            raise CommandError(GONE)
        ref = next(self._refs)
        reply = self._replies[ref] = asyncio.get_running_loop().create_future()
        self._writer.write(write_command(command, ref))
        return await reply

    async def close(self) -> None:
        if self._reading:
            self._reading.cancel()
            self._writer.close()

    async def _read(self, reader: asyncio.StreamReader) -> None:
        try:
            with suppress(asyncio.IncompleteReadError, OSError):
                while True:
                    self._take(read_output(await reader.readuntil()))
            if not self._state or self._state.phase is not Phase.CLOSED:
                raise CommandError(LOST)
        except CommandError as error:
            self._failure = error
        self.app_lives_on = False
        for ref in list(self._replies):
            self._take(Error(ref, GONE))
        self._news.set()

    def _take(self, line: object) -> None:
        match line:
            case State(state):
                self._state = state
                self._news.set()
            case Event():
                self._events.append(line)
                self._news.set()
            case Done(ref) if not (reply := self._replies.pop(ref)).cancelled():
                reply.set_result(line.outcome)
            case Error(ref, message) if (
                failed := self._replies.pop(ref, None)
            ) and not failed.done():
                failed.set_exception(CommandError(message))
