"""Reporting each write of a command just before it happens, through a seccomp listener.

This is a record of what honest programs do, not a barrier: every call is let through.
"""

import io
import threading
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from functools import partial
from subprocess import Popen

import trio

from oven import ToolContext, ToolResult
from oven.host import Host, HostWrapper, Process
from oven.host.forks import keep_from_forks
from oven.host.processes import process_starter, started_with
from oven_app.extensions.services import Write, WriteObserver
from oven_app.features.sandbox.recorder import seccomp
from oven_app.features.sandbox.recorder.listener import listen

_PROBE_FILE = "/dev/zero"
_PROBE_SECONDS = 5
# A process can have only one listener, so hosts that wrap each other share it.
_observers = ContextVar[tuple[WriteObserver, ...]]("oven.observers", default=())


class RecordingHost(HostWrapper):
    """Tells an observer about the writes of the process that it starts, and of its descendants."""

    def __init__(self, inner: Host, observer: WriteObserver) -> None:
        super().__init__(inner)
        self._observer = observer

    @asynccontextmanager
    async def spawn(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str]
    ) -> AsyncIterator[Process]:
        finished, observers = threading.Event(), (*_observers.get(), self._observer)
        starter = partial(_start_filtered, observers, finished)
        spawning = self.inner.spawn(argv, cwd=cwd, env=env)
        try:
            async with started_with(
                spawning, (_observers, observers), (process_starter, starter)
            ) as process:
                yield process
        finally:
            finished.set()


def _start_filtered(
    observers: Sequence[WriteObserver],
    finished: threading.Event,
    start: Callable[[], "Popen[bytes]"],
) -> "Popen[bytes]":
    """A filter binds for good to the thread that installs it, so each command gets a thread."""
    descriptor, child = Future[int](), Future["Popen[bytes]"]()

    def launch() -> None:
        try:
            descriptor.set_result(seccomp.install_filter())
            child.set_result(start())
        except Exception as error:
            descriptor.cancel()
            child.set_exception(error)
        else:
            finished.wait()  # a child may have asked to die with this thread

    threading.Thread(target=launch, name="oven command parent", daemon=True).start()
    with suppress(CancelledError):  # `child` has the error
        # Started from here, as a thread that `launch` started would be filtered too.
        listener = keep_from_forks(io.FileIO(descriptor.result()))
        work = partial(listen, listener, observers)
        try:
            threading.Thread(target=work, name="oven write listener", daemon=True).start()
        except RuntimeError:
            listener.close()  # or the command would wait for ever
            raise
    return child.result()


class _Probe:
    def __init__(self) -> None:
        self.saw_the_write = False
        self.has_ended = threading.Event()

    def before(self, write: Write) -> None:
        self.saw_the_write |= write.path == _PROBE_FILE

    def missed(self, why: str) -> None:
        self.saw_the_write = False

    def ended(self) -> None:
        self.has_ended.set()


async def try_out(context: ToolContext) -> ToolResult:
    """In place of a confined call. Kernels, containers and security modules have ways to refuse."""
    probe, argv = _Probe(), ["/bin/sh", "-c", f": > {_PROBE_FILE}"]
    host, works = RecordingHost(context.host, probe), False
    with suppress(OSError):
        async with host.spawn(argv, cwd=context.agent.workspace, env={}) as process:
            works = await process.wait() == 0 and probe.saw_the_write
    works = works and await trio.to_thread.run_sync(probe.has_ended.wait, _PROBE_SECONDS)
    return ToolResult("", is_error=not works)
