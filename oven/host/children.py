"""Child processes that end with their command, their host, or oven itself."""

import itertools
import os
import subprocess
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress

import trio
from trio.lowlevel import FdStream

from oven.host import tree
from oven.host.forks import keep_from_forks, no_forks
from oven.host.processes import LocalProcess, Stdio
from oven.host.protocol import Talk

# Each line lists the trees' traces. The input ends when oven dies, however it dies.
_WATCHDOG = 'while read -r line; do traces=$line; done; exec "$@" $traces'
# They name the user's terminal, also where that is not the one that oven's own streams are on.
_TERMINAL_VARIABLES = ("GPG_TTY", "SSH_TTY", "SUDO_TTY")


class Children:
    """All the processes of one host."""

    def __init__(self) -> None:
        # A name of its own, so that an oven inside a command adds a mark and replaces none.
        self._variable = f"OVEN_TREE_{os.urandom(6).hex()}"
        self._numbers = itertools.count(1)
        self._live: set[LocalProcess] = set()
        self._left_behind: list[str] = []  # the pipes of descendants that nobody follows
        self._watchdog: subprocess.Popen[bytes] | None = None

    @asynccontextmanager
    async def spawn(
        self, argv: Sequence[str], cwd: str, env: Mapping[str, str], stdio: Stdio | None = None
    ) -> AsyncIterator["LocalProcess"]:
        await trio.lowlevel.checkpoint_if_cancelled()
        label = f"{next(self._numbers)}."  # the dot keeps 1 from matching 12
        env = {**without_terminal(env), self._variable: label}
        mark = f"{self._variable}={label}"
        with no_forks:
            self._start_watchdog()
            process = LocalProcess(argv, cwd, env, stdio, mark, self._tell_watchdog)
        self._live.add(process)
        try:
            self._tell_watchdog()
            yield process
        finally:
            with trio.CancelScope(shield=True):
                if await process.release():
                    self._left_behind.append(process.pipe_trace)
            self._live.remove(process)
            self._tell_watchdog()

    @asynccontextmanager
    async def talk(
        self, argv: Sequence[str], cwd: str, env: Mapping[str, str], *, replies: bool
    ) -> AsyncIterator[Talk]:
        async with AsyncExitStack() as stack:

            def our_end(descriptor: int) -> FdStream:
                stream = keep_from_forks(FdStream(descriptor))
                stack.callback(stream.close)
                return stream

            with ExitStack() as its_ends:
                stdin, writer = os.pipe()
                its_ends.callback(os.close, stdin)
                to_process, from_process, stdout = our_end(writer), None, None
                if replies:
                    reader, stdout = os.pipe()
                    its_ends.callback(os.close, stdout)
                    from_process = our_end(reader)
                spawning = self.spawn(argv, cwd, env, (stdin, stdout))
                process = await stack.enter_async_context(spawning)
            yield Talk(process, to_process, from_process)

    async def aclose(self) -> None:
        watchdog, self._watchdog = self._watchdog, None
        if watchdog is None:
            return
        traces = self._traces()

        def end_all() -> None:
            with watchdog:
                tree.end(f"{self._variable}=", traces)
                watchdog.kill()

        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(end_all)

    def _traces(self) -> list[str]:
        return [trace for process in self._live for trace in process.traces] + self._left_behind

    def _start_watchdog(self) -> None:
        """A shell that only waits costs far less than the Python that it may have to become."""
        if self._watchdog is None or self._watchdog.poll() is not None:
            script = [sys.executable, "-I", "-S", tree.__file__, self._variable]
            self._watchdog = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG, "oven-watchdog", *script],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={},
                start_new_session=True,
            )
            assert self._watchdog.stdin
            keep_from_forks(self._watchdog.stdin)

    def _tell_watchdog(self) -> None:
        if self._watchdog and self._watchdog.stdin:
            with suppress(BrokenPipeError):  # the next command starts another
                self._watchdog.stdin.write(f"{' '.join(self._traces())}\n".encode())


def without_terminal(env: Mapping[str, str]) -> dict[str, str]:
    """A child in its own session can still open a terminal whose name it is told.

    Its prompt would then share the keyboard with oven's, which would get part of a passphrase.
    """
    own = set()
    for descriptor in range(3):
        with suppress(OSError):
            own.add(os.ttyname(descriptor))
    return {
        name: value
        for name, value in env.items()
        if name not in _TERMINAL_VARIABLES and value not in own
    }
