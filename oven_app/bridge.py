"""An app on the thread that apps share, for callers without trio."""

from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextvars import Context, copy_context
from typing import Any, Generic, ParamSpec, TypeVar, cast

import trio

from oven.calling import adapt_function
from oven.generics import Kind
from oven_app.app import App
from oven_app.opening import open_app
from oven_app.runtime.bus import Subscription
from oven_app.runtime.contexts import with_variables_of
from oven_app.runtime.watch import Watcher
from oven_app.state import AppState
from oven_app.threads.crossing import Crossing
from oven_app.threads.shared import SharedThread
from oven_app.threads.sides import AsyncioSide, TrioSide, settle

T = TypeVar("T")
Keywords = ParamSpec("Keywords")


class Bridge:
    """Takes the keywords of `open_app`. Wait for `opened` before the first `call`."""

    def __init__(self, loop: AsyncioSide | None = None, /, **options: Any) -> None:
        self.opened: Future[App] = Future()
        self._closed: Future[None] = Future()
        self._failure: BaseException | None = None
        self._leave, self._block = trio.Event(), trio.CancelScope()
        # Running futures cannot be cancelled: whoever gives up on one must still `close`.
        self.opened.set_running_or_notify_cancel()
        self._closed.set_running_or_notify_cancel()
        self._thread = SharedThread.enter()
        self.side = TrioSide(self._thread)
        self._crossing = Crossing(self.side, loop)
        context = Context().run(with_variables_of, copy_context())
        self._thread.start(lambda: self._serve(options), context, self._report_end)

    def call(self, function: Callable[[App], Awaitable[T]]) -> Future[T]:
        """Run `function(app)` on the app's thread, after earlier calls have started.

        Cancelling the future cancels it.
        """
        app, future = self.opened.result(), Future[T]()

        async def run() -> None:
            settle(future, await function(app))

        job = self.side.start(run())
        job.done.add_done_callback(lambda done: settle(future, error=done.exception()))
        future.add_done_callback(lambda _: future.cancelled() and job.cancel())
        return future

    def close(self, *, after_error: bool = False) -> Future[None]:
        """Done once the app has saved and ended its children, as when `open_app` is left."""
        self.side.soon(self._block.cancel if after_error else self._leave.set)
        return self._closed

    def wait_until_closed(self) -> None:
        """After `close`. The last app takes the thread with it."""
        self._closed.exception()
        self._thread.join_if_ended()
        self._closed.result()

    async def _serve(self, options: dict[str, Any]) -> None:
        adapt_function.set(self._crossing.adopt_hook)
        # Around the app, as the program's hooks call into it while it opens and closes.
        async with trio.open_nursery() as calls:
            self.side.nursery = calls
            try:
                with self._block:
                    async with open_app(**self._adopted(options)) as app:
                        self.opened.set_result(app)
                        await self._leave.wait()
            except BaseException as error:  # whatever it is, the other apps go on
                self._failure = error
            calls.cancel_scope.cancel()
            self.side.nursery = None

    def _adopted(self, options: dict[str, Any]) -> dict[str, Any]:
        adopt = self._crossing.adopt
        return {
            **options,
            **{name: adopt(options[name]) for name in ("host", "provider") if name in options},
            "tools": [each if callable(each) else adopt(each) for each in options.get("tools", ())],
            "extensions": list(map(self._crossing.adopt_extension, options.get("extensions", ()))),
        }

    def _report_end(self) -> None:
        if self.opened.done():
            settle(self._closed, error=self._failure)
        else:
            settle(self.opened, error=self._failure)
            settle(self._closed)


class Backlog(Generic[T]):
    """Events or states on their way to the caller. A cancelled wait loses none."""

    def __init__(self, wait: Callable[[], Awaitable[object]], take: Callable[[], list[T]]) -> None:
        self._wait, self._take = wait, take
        self.items: deque[T] = deque()

    @staticmethod
    def of_events(subscription: Subscription[Kind]) -> "Backlog[Kind]":
        return Backlog(subscription.wait, subscription.take_waiting)

    @staticmethod
    def of_states(app: App) -> "Backlog[AppState]":
        states = cast(Watcher[AppState], app.watch())
        return Backlog(states.wait, states.take_waiting)

    async def fill(self) -> None:
        """On the app's thread. It adds nothing only at the end."""
        await self._wait()
        self.items.extend(self._take())

    def fill_after_close(self) -> None:
        self.items.extend(self._take())


def with_keywords_of(
    _: Callable[Keywords, object],
) -> Callable[[Callable[..., T]], Callable[Keywords, T]]:
    """For type checkers, so that the keywords are listed once."""
    return lambda function: function
