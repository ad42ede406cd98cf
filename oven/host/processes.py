"""One child process: its output, its end, and the descendants that outlast it."""

import fcntl
import os
import select
import signal
import subprocess
import sys
import termios
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    ExitStack,
    asynccontextmanager,
    contextmanager,
    suppress,
)
from contextvars import ContextVar
from typing import Any, TypeVar

import trio

from oven.host import tree

T = TypeVar("T")

_CHUNK_BYTES = 65_536
# How long a descendant may outlast its command without counting as left running.
_STRAGGLER_SECONDS = 0.05

# The descriptors of a process's standard input and output. With None, output joins the errors.
Stdio = tuple[int, int | None]

Start = Callable[[], "subprocess.Popen[bytes]"]
# While this is set, it makes each start of a process, such as on a thread that it has prepared.
process_starter: "ContextVar[Callable[[Start], subprocess.Popen[bytes]] | None]" = ContextVar(
    "oven.process_starter", default=None
)
# A process starts with these blocked.
blocked_signals = ContextVar[Collection[int]]("oven.blocked_signals", default=())


@asynccontextmanager
async def started_with(
    spawning: AbstractAsyncContextManager[T], *settings: tuple[ContextVar[Any], object]
) -> AsyncIterator[T]:
    """Sets variables for the start alone, as a job leaves the block in another task."""
    async with AsyncExitStack() as stack:
        with ExitStack() as starting:
            for variable, value in settings:
                starting.callback(variable.reset, variable.set(value))
            process = await stack.enter_async_context(spawning)
        yield process


class LocalProcess:
    def __init__(
        self,
        argv: Sequence[str],
        cwd: str,
        env: Mapping[str, str],
        stdio: Stdio | None,
        mark: str,
        on_session_end: Callable[[], None],
    ) -> None:
        self._mark, self._on_session_end = mark, on_session_end
        with ExitStack() as child_ends, ExitStack() as our_ends:
            self._output, output = _pipe(our_ends, child_ends)
            # Descendants inherit this one even when they redirect their output.
            self._lifeline, lifeline = _pipe(our_ends, child_ends)
            self.pipe_trace = f"{lifeline}:{os.fstat(lifeline).st_ino}"
            # Opened here, as a starter may have to examine each file that its thread opens.
            stdin, stdout = stdio or (_no_input(child_ends), None)
            blocked = blocked_signals.get()

            def start() -> subprocess.Popen[bytes]:
                with _blocking(blocked):
                    return subprocess.Popen(
                        argv,
                        stdin=stdin,
                        stdout=output if stdout is None else stdout,
                        stderr=output,
                        pass_fds=[lifeline],
                        cwd=cwd,
                        env=env,
                        start_new_session=True,
                    )

            # Not on a worker thread: those retire when idle, and Linux then kills a child that
            # asked to die with its parent, as sandboxes do.
            self._child = starter(start) if (starter := process_starter.get()) else start()
            self._descriptors = our_ends.pop_all()
        self.traces = [self.pipe_trace, str(self._child.pid)]
        self._following = False
        self._ended = False  # the child, or the last of the descendants that are followed
        self._unread = 0  # bytes that were in the pipe at that end
        self._output_closed = False
        self._watched: list[int] = []

    async def read(self) -> bytes:
        await trio.lowlevel.checkpoint()
        while not self._ended:
            if not self._following and self._child.poll() is not None:
                self._note_end()
            elif chunk := self._read_now(_CHUNK_BYTES):
                return chunk
            elif self._output_closed:
                await self.wait()
            else:
                await self._wait_for_output_or_end()
        chunk = self._read_now(min(self._unread, _CHUNK_BYTES)) if self._unread else b""
        self._unread -= len(chunk)
        return chunk

    async def wait(self) -> int:
        if self._following:
            while self._watched or await self._find_descendants():
                await _wait_for_exit(self._watched[0])
                self._watched.clear()
        elif self._child.poll() is None:
            await _wait_for_exit(self._child.pid)
        code = self._child.wait()
        self._note_end()
        return code if code >= 0 else 128 - code

    async def follow(self) -> bool:
        await self.wait()
        if self._may_have_descendants():
            self._following, self._ended = True, False
            with trio.move_on_after(_STRAGGLER_SECONDS):
                await self.wait()
            if not self._ended and not await self._find_descendants():
                self._note_end()
        return not self._ended

    async def release(self) -> bool:
        """Ends the tree unless the process has ended. True if descendants may still run."""
        with self._descriptors:
            if not self._ended:
                await trio.to_thread.run_sync(tree.end, self._mark, self.traces)
                self._child.poll()
            return self._may_have_descendants()

    def _read_now(self, size: int) -> bytes:
        try:
            chunk = os.read(self._output, size)
        except BlockingIOError:
            return b""
        self._output_closed = not chunk
        return chunk

    async def _wait_for_output_or_end(self) -> None:
        # An exit nearly always closes the pipe, so the costlier watch for both can start late.
        with trio.move_on_after(_STRAGGLER_SECONDS):
            await trio.lowlevel.wait_readable(self._output)
            return
        async with trio.open_nursery() as race:

            async def wait_for_end() -> None:
                await self.wait()
                race.cancel_scope.cancel()

            race.start_soon(wait_for_end)
            await trio.lowlevel.wait_readable(self._output)
            race.cancel_scope.cancel()

    def _note_end(self) -> None:
        """Only what is in the pipe now is still read: a descendant could go on for ever."""
        if not self._ended:
            waiting = fcntl.ioctl(self._output, termios.FIONREAD, bytes(4))
            self._ended, self._unread = True, int.from_bytes(waiting, sys.byteorder)

    def _may_have_descendants(self) -> bool:
        """Spares nearly every command a look at all the machine's processes."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, 0)
            return True
        pipes = select.poll()
        for descriptor in (self._output, self._lifeline):
            pipes.register(descriptor, select.POLLIN)
        return sum(bool(events & select.POLLHUP) for _, events in pipes.poll(0)) < 2

    async def _find_descendants(self) -> bool:
        found = await trio.to_thread.run_sync(tree.members, self._mark, self.traces)
        in_session = [pid for pid, session in found.items() if session in self.traces]
        if not in_session:
            # The number of an empty session may be given to a stranger.
            self.traces = [self.pipe_trace]
            self._on_session_end()
        self._watched = in_session or list(found)
        return bool(found)


@contextmanager
def _blocking(signals: Collection[int]) -> Iterator[None]:
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


def _no_input(closing: ExitStack) -> int:
    closing.callback(os.close, descriptor := os.open(os.devnull, os.O_RDWR))
    return descriptor


def _pipe(readers: ExitStack, writers: ExitStack) -> tuple[int, int]:
    reader, writer = os.pipe()
    readers.callback(os.close, reader)
    writers.callback(os.close, writer)
    os.set_blocking(reader, False)
    return reader, writer


async def _wait_for_exit(pid: int) -> None:
    try:
        descriptor = tree.exit_descriptor(pid)
    except ProcessLookupError:
        return
    if descriptor is None:
        await trio.to_thread.run_sync(_block_until_exit, pid, abandon_on_cancel=True)
        return
    try:
        await trio.lowlevel.wait_readable(descriptor)
    finally:
        os.close(descriptor)


def _block_until_exit(pid: int) -> None:
    """For a Linux without pidfd, where only a child can be awaited; others are looked up anew."""
    try:
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    except ChildProcessError:
        select.select([], [], [], tree.GRACE_SECONDS)
