"""Short blocking calls off the event loop. Those asked for at the same moment share a thread.

Handing a `stat` to a thread costs far more than the `stat`, and with many agents in a process
the threads would mostly fight for the interpreter.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import trio

T = TypeVar("T")

_gathering = trio.lowlevel.RunVar["_Batch | None"]("thread batch", default=None)


class _Batch:
    def __init__(self) -> None:
        self.calls: list[Callable[[], None]] = []
        self.done = trio.Event()
        self._token = trio.lowlevel.current_trio_token()
        self._token.run_sync_soon(self._start)

    def _start(self) -> None:
        _gathering.set(None)
        trio.lowlevel.start_thread_soon(self._run, self._finish)

    def _run(self) -> None:
        for call in self.calls:
            call()

    def _finish(self, _: object) -> None:
        with suppress(trio.RunFinishedError):
            self._token.run_sync_soon(self.done.set)


async def run_batched(function: Callable[..., T], *arguments: object) -> T:
    """A cancelled caller does not wait for it, so it must change nothing."""
    await trio.lowlevel.checkpoint_if_cancelled()
    results, errors = list[T](), list[Exception]()

    def call() -> None:
        try:
            results.append(function(*arguments))
        except Exception as error:
            errors.append(error)

    batch = _gathering.get() or _Batch()
    _gathering.set(batch)
    batch.calls.append(call)
    await batch.done.wait()
    if errors:
        raise errors.pop()
    return results[0]
