"""Short blocking calls off the event loop. Those asked for at the same moment share a thread.

Handing a `stat` to a thread costs far more than the `stat`, and with many agents in a process
the threads would mostly fight for the interpreter.
"""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import trio

T = TypeVar("T")

_gathering = trio.lowlevel.RunVar["_Trip | None"]("errands", default=None)


class _Trip:
    def __init__(self) -> None:
        self.errands: list[tuple[Callable[[], Any], Future[Any]]] = []
        self.back = trio.Event()
        self._token = trio.lowlevel.current_trio_token()
        self._token.run_sync_soon(self._leave)

    def _leave(self) -> None:
        _gathering.set(None)
        trio.lowlevel.start_thread_soon(self._run, self._return)

    def _run(self) -> None:
        for errand, result in self.errands:
            try:
                result.set_result(errand())
            except Exception as error:
                result.set_exception(error)

    def _return(self, _: object) -> None:
        with suppress(trio.RunFinishedError):
            self._token.run_sync_soon(self.back.set)


async def run_errand(function: Callable[..., T], *arguments: object) -> T:
    """A cancelled caller does not wait for it, so it must change nothing."""
    await trio.lowlevel.checkpoint_if_cancelled()
    trip, result = _gathering.get() or _Trip(), Future[T]()
    _gathering.set(trip)
    trip.errands.append((partial(function, *arguments), result))
    await trip.back.wait()
    return result.result()
