"""Processes on the other side. A short command takes one round trip; a long one is fetched from."""

import errno
import math
import os
import re
import signal
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, Literal
from weakref import WeakSet

import trio
from trio.abc import ReceiveStream, SendStream

from oven.host.protocol import Talk
from oven.host.remote.channel import CLEANUP_SECONDS, Answer, Background, Call, Channel
from oven.host.remote.leases import LEASE_SECONDS, Lease, is_released

Streams = Literal["none", "input", "replies"]

# How long a fetch waits for output, in the naps of `processes.sh`.
_HALF_A_SECOND, _A_SECOND, _TEN_SECONDS = 16, 22, 66
_KILLED = 128 + signal.SIGTERM
# With no bash there, `sh` runs what the tools meant for it.
_ANY_SHELL = ["sh", "-c", 'command -v bash >/dev/null && exec bash "$@"; exec sh "$@"', "sh"]


class _Stream:
    """What a process writes to one pipe."""

    def __init__(
        self, channel: Channel, name: str, stream: str, on_news: Callable[[], None], patience: float
    ) -> None:
        self._channel, self._name, self._stream, self._on_news = channel, name, stream, on_news
        self._patience = patience  # with a lost connection, in seconds
        self._segment = self._offset = 0
        self._fetching: Background[list[Answer]] | None = None
        self.unread = b""
        self.has_ended = self.is_released = False

    def next_fetch(self, naps: int, exit_is_known: bool) -> Call:
        place = (self._name, self._stream, self._segment, self._offset)
        return ("fetch", *place, naps, "known" if exit_is_known else "unknown")

    async def fetch(self, exit_is_known: bool, naps: int = _TEN_SECONDS) -> None:
        if not self._fetching:
            call = self.next_fetch(naps, exit_is_known)
            self._fetching = Background(partial(self._ask_patiently, call))
        fetching = self._fetching
        try:
            [answer] = await fetching.result()
        except OSError:
            self._fetching = None
            if self.has_ended:
                return
            raise
        if fetching is self._fetching:  # or another task has taken it
            self._fetching = None
            self.take(answer)

    async def _ask_patiently(self, fetch: Call) -> list[Answer]:
        """A fetch changes nothing, so it can be repeated until the connection is back."""
        deadline, pause = trio.current_time() + self._patience, 0.1
        while True:
            try:
                return await self._channel.ask("processes", [fetch])
            except ConnectionError:
                if trio.current_time() >= deadline:
                    raise
            await trio.sleep(pause := min(pause * 2, self._patience / 30))

    def take(self, answer: Answer) -> None:
        self._on_news()
        if answer.failed:
            raise OSError(errno.EIO, f"The command was lost on the host. {answer.errors}")
        state, _, data = answer.output.partition(b"\n")
        self.unread += data
        self._offset += len(data)
        if state == b"next":
            self._segment, self._offset = self._segment + 1, 0
        self.has_ended, self.is_released = state == b"ended", is_released(answer)

    def give_up(self) -> None:
        self.has_ended = True
        if fetching := self._fetching:
            self._fetching = None
            fetching.cancel()


class _Process:
    def __init__(self, output: _Stream, name: str) -> None:
        self._output = output
        self._exit = f"\0{name} ".encode()
        self._ready = b""
        self._code: int | None = None
        self._following = False

    @property
    def has_ended(self) -> bool:
        self._sort_output()
        return self._output.has_ended or (self._code is not None and not self._following)

    async def read(self) -> bytes:
        await trio.lowlevel.checkpoint()
        while not self.has_ended and not self._ready:
            await self._output.fetch(self._code is not None)
        chunk, self._ready = self._ready, b""
        return chunk

    async def wait(self) -> int:
        await trio.lowlevel.checkpoint()
        while not self.has_ended:
            await self._output.fetch(self._code is not None)
        return _KILLED if self._code is None else self._code

    async def follow(self) -> bool:
        await self.wait()
        self._following = True
        if not self.has_ended:  # on a busy machine, the pipe's end may only be late
            await self._output.fetch(exit_is_known=True, naps=_A_SECOND)
        return not self.has_ended

    def _sort_output(self) -> None:
        """The exit code stands in the output. What comes after it is from descendants."""
        output = self._output
        if self._code is None:
            text = output.unread
            if end := re.search(re.escape(self._exit) + rb"(\d+)\0", text):
                self._code = int(end[1]) if int(end[1]) < 256 else int(end[1]) % 128 + 128  # ksh
                self._ready, output.unread = self._ready + text[: end.start()], text[end.end() :]
            else:
                # Its first part may have come alone.
                tail = text[text.rfind(b"\0") :] if b"\0" in text and not output.has_ended else b""
                held = tail if self._exit.startswith(tail[: len(self._exit)]) else b""
                self._ready, output.unread = self._ready + text[: len(text) - len(held)], held
        if self._following:
            self._ready, output.unread = self._ready + output.unread, b""


class _Input(SendStream):
    def __init__(self, channel: Channel, name: str) -> None:
        self._channel, self._name = channel, name
        self._is_closed = False

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        if self._is_closed:
            raise trio.ClosedResourceError
        call = ("send", self._name)
        if (await self._channel.send("processes", call, bytes(data), finish=False)).failed:
            raise trio.BrokenResourceError

    async def wait_send_all_might_not_block(self) -> None:
        await trio.lowlevel.checkpoint()

    async def aclose(self) -> None:
        was_closed, self._is_closed = self._is_closed, True
        if not was_closed:
            await self._channel.ask("processes", [("close_input", self._name)])


class _Replies(ReceiveStream):
    def __init__(self, stream: _Stream) -> None:
        self._stream = stream

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        await trio.lowlevel.checkpoint()
        stream = self._stream
        while not stream.unread and not stream.has_ended:
            await stream.fetch(exit_is_known=True)
        chunk = stream.unread[:max_bytes]
        stream.unread = stream.unread[len(chunk) :]
        return chunk

    async def aclose(self) -> None:
        self._stream.give_up()
        await trio.lowlevel.checkpoint()


class Processes:
    def __init__(self, channel: Channel, lease: float, on_news: Callable[[], None]) -> None:
        if not lease >= 1:
            raise ValueError("`lease` must be at least 1 second, or `math.inf` for none.")
        self._channel, self._lease_seconds, self._on_news = channel, lease, on_news
        self._leases = WeakSet[Lease]()
        self._open: set[_Stream] = set()
        self._has_started_any = False

    @asynccontextmanager
    async def start(
        self, argv: Sequence[str], cwd: str, env: Mapping[str, str], streams: Streams
    ) -> AsyncIterator[Talk]:
        channel, name = self._channel, self._channel.new_name()
        call = self._start_call(name, argv, cwd, env, streams)
        patience = min(self._lease_seconds, LEASE_SECONDS)
        output, replies = (
            _Stream(channel, name, each, self._on_news, patience) for each in ("output", "replies")
        )
        process = _Process(output, name)
        first_fetch = output.next_fetch(_HALF_A_SECOND if streams == "none" else 0, False)
        await trio.lowlevel.checkpoint()
        starting = Background(partial(channel.ask, "processes", [call, first_fetch]))
        self._has_started_any, is_refused = True, False
        self._open |= {output, replies}
        self._leases.add(lease := Lease(channel, name, self._lease_seconds))

        async def end(how: str) -> None:
            with suppress(OSError):
                await starting.result()
            if is_released((await channel.ask("processes", [(how, name)]))[0]):
                lease.end()

        try:
            started, fetched = await starting.result()
            is_refused = started.failed
            started.checked(argv[0] if "program" in started.errors else cwd)
            output.take(fetched)
            apart = _Replies(replies) if streams == "replies" else None
            yield Talk(process, _Input(channel, name), apart)
        finally:
            self._open -= {output, replies}
            # Descendants that nobody follows run on, as they do on this machine.
            is_running = not process.has_ended and not is_refused
            has_left_files = streams != "none" and output.has_ended
            output.give_up()
            replies.give_up()
            lease.is_in_use = False
            if is_running or is_refused or output.is_released:
                lease.end()  # so the process ends even if the connection is lost now
            if is_running or has_left_files:
                await self._finish(Background(partial(end, "end" if is_running else "release")))

    async def aclose(self) -> None:
        for stream in self._open:
            stream.give_up()
        for lease in self._leases:
            lease.is_over = True  # not `end`, as its task may be on another event loop
        if self._has_started_any:
            ask = partial(self._channel.ask, "processes", [("end", self._channel.name)])
            await self._finish(Background(ask))

    async def _finish(self, ending: Background[Any]) -> None:
        """On a connection that is lost, an error would only hide the one that told of it."""
        with trio.move_on_after(CLEANUP_SECONDS, shield=True), suppress(OSError):
            await ending.result()
        self._on_news()

    def _start_call(
        self, name: str, argv: Sequence[str], cwd: str, env: Mapping[str, str], streams: Streams
    ) -> Call:
        """Only the variables that differ from those over there are sent."""
        theirs = self._channel.environ
        changed = {key: value for key, value in env.items() if theirs.get(key) != value}
        unset = [f"-u{key}" for key in theirs if key not in env]
        pairs = [f"{key}={value}" for key, value in (changed | {"OVEN_PROCESS": name}).items()]
        program = [*_ANY_SHELL, *argv[1:]] if argv[0] == "bash" else argv
        if "=" in program[0]:  # `env` would take it for a variable
            program = ["sh", "-c", 'exec "$@"', "sh", *program]
        if any(b"\0" in os.fsencode(word) for word in (cwd, *pairs, *program)):
            raise ValueError("embedded null byte")
        path = changed.get("PATH", "")
        lease = math.ceil(self._lease_seconds) if math.isfinite(self._lease_seconds) else 0
        return ("start", name, cwd, streams, path, program[0], lease, *unset, *pairs, *program)
