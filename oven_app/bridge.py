"""An app on a thread of its own, for callers without trio."""

import threading
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any, TypeVar

import trio

from oven_app.app import App
from oven_app.errors import CommandError
from oven_app.opening import open_app
from oven_app.runtime.mailbox import CLOSED

T = TypeVar("T")


class Bridge:
    """Takes the keywords of `open_app`. Wait for `opened` before the first `call`."""

    def __init__(self, **options: Any) -> None:
        self.opened: Future[App] = Future()
        self._closed: Future[None] = Future()
        self._leave = trio.Event()
        self._unstarted: deque[Callable[[], Awaitable[None]]] = deque()
        # Running futures cannot be cancelled: whoever gives up on one must still `close`.
        self.opened.set_running_or_notify_cancel()
        self._closed.set_running_or_notify_cancel()
        threading.Thread(target=self._run, args=[options], name="oven", daemon=True).start()

    def call(self, function: Callable[[App], Awaitable[T]]) -> Future[T]:
        """Run `function(app)` on the app's thread, after earlier calls have started.

        Cancelling the future cancels it.
        """
        app, scope, future = self.opened.result(), trio.CancelScope(), Future[T]()

        async def run() -> None:
            try:
                with scope, suppress(InvalidStateError):
                    future.set_result(await function(app))
            except Exception as error:
                _fail(future, error)
            finally:
                _fail(future, CommandError(CLOSED))

        def start() -> None:
            if self._leave.is_set():
                _fail(future, CommandError(CLOSED))
            else:
                self._unstarted.append(run)
                # trio starts new tasks in any order, so each takes the oldest call.
                self._calls.start_soon(self._run_oldest)

        future.add_done_callback(lambda _: future.cancelled() and self._soon(scope.cancel))
        if not self._soon(start):
            _fail(future, CommandError(CLOSED))
        return future

    def close(self) -> Future[None]:
        """Done once the app has saved and ended its children."""
        self.opened.add_done_callback(lambda _: self._soon(self._leave.set))
        return self._closed

    async def _run_oldest(self) -> None:
        await self._unstarted.popleft()()

    def _soon(self, function: Callable[[], object]) -> bool:
        try:
            self._token.run_sync_soon(function)
        except trio.RunFinishedError:
            return False
        return True

    def _run(self, options: dict[str, Any]) -> None:
        try:
            trio.run(self._serve, options)
        except BaseException as error:
            (self._closed if self.opened.done() else self.opened).set_exception(error)
        if not self._closed.done():
            self._closed.set_result(None)

    async def _serve(self, options: dict[str, Any]) -> None:
        self._token = trio.lowlevel.current_trio_token()
        async with open_app(**options) as app, trio.open_nursery() as self._calls:
            self.opened.set_result(app)
            await self._leave.wait()
            self._calls.cancel_scope.cancel()


def _fail(future: Future[Any], error: Exception) -> None:
    with suppress(InvalidStateError):
        future.set_exception(error)
