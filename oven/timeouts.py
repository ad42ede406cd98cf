"""Time limits that do not run while oven is suspended.

After Ctrl-Z or a paused container, a plain deadline has passed before oven can read the result
that has been waiting for it all along.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import TracebackType

import trio

_PARTS = 10  # a limit is slept off in parts, and a part that ends late is not counted
_LATE_SECONDS = 0.25


class Timeout:
    """Like `trio.move_on_after`, for a limit whose passing is reported or loses work."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadline = math.inf
        self._began = self._due = -math.inf  # of the current part
        self._scope = trio.CancelScope()
        self._clock: Clock | None = None

    @property
    def expired(self) -> bool:
        """Whether the block was cut short."""
        return self._scope.cancelled_caught

    def restart(self, seconds: float) -> None:
        """Allow this long from now. Cheap enough to call for every piece of a stream."""
        self._seconds, self._deadline = seconds, trio.current_time() + seconds
        if self._deadline < self._due:
            self._due = self._deadline
            self._timer.wake_by(self._due)

    def __enter__(self) -> "Timeout":
        self.restart(self._seconds)
        self._clock = _clock.get()
        if self._clock:
            self._clock._add(self)
        if not (timer := _timer.get()):
            _timer.set(timer := _Timer())
        self._timer = timer
        self._begin_part(trio.current_time())
        timer.add(self)
        self._scope.__enter__()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool:
        if self._clock:
            del self._clock._time_left[self]
        self._timer.remove(self)
        return bool(self._scope.__exit__(kind, error, traceback))

    def _begin_part(self, now: float) -> None:
        self._began = now
        self._due = min(self._deadline, now + max(self._seconds / _PARTS, _LATE_SECONDS))

    def _end_part(self, now: float) -> None:
        if now > self._due + _LATE_SECONDS:
            self._deadline += now - self._began
        if now < self._deadline:
            self._begin_part(now)
        else:
            self._due = math.inf
            self._scope.cancel()


class _Timer:
    """One task counts down all limits, for as long as there is one. Most end long before that."""

    def __init__(self) -> None:
        self._limits: dict[Timeout, None] = {}
        self._nap = trio.CancelScope()
        self._is_running = False

    def add(self, limit: Timeout) -> None:
        self._limits[limit] = None
        self.wake_by(limit._due)
        if not self._is_running:
            self._is_running = True
            trio.lowlevel.spawn_system_task(self._run)  # a nursery would wrap errors in a group

    def remove(self, limit: Timeout) -> None:
        del self._limits[limit]
        if not self._limits:
            self._nap.cancel()

    def wake_by(self, due: float) -> None:
        if due < self._nap.deadline:
            self._nap.deadline = due

    async def _run(self) -> None:
        while self._limits:
            with trio.move_on_at(min(limit._due for limit in self._limits)) as self._nap:
                await trio.sleep_forever()
            now = trio.current_time()
            for limit in self._limits:
                if limit._due <= now:
                    limit._end_part(now)
        self._is_running = False


@contextmanager
def keeping_the_timer() -> Iterator[None]:
    """Around many short limits, for each of which the timer's task would start and end."""
    with Timeout(math.inf):
        yield


class Clock:
    """Can stop the time for the limits that it governs, such as while the user is asked."""

    def __init__(self) -> None:
        self._time_left: dict[Timeout, float] = {}  # as of the last stop
        self._stops = 0

    @contextmanager
    def governing(self) -> Iterator[None]:
        """For each `Timeout` that is entered inside this block."""
        token = _clock.set(self)
        try:
            yield
        finally:
            _clock.reset(token)

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self._stops += 1
        for timeout in self._time_left if self._stops == 1 else ():
            self._add(timeout)
        try:
            yield
        finally:
            self._stops -= 1
            for timeout, seconds in () if self._stops else self._time_left.items():
                timeout.restart(seconds)

    def _add(self, timeout: Timeout) -> None:
        self._time_left[timeout] = timeout._deadline - trio.current_time()
        if self._stops:
            timeout.restart(math.inf)


_clock = ContextVar[Clock | None]("oven.clock", default=None)
_timer = trio.lowlevel.RunVar[_Timer | None]("timer", default=None)
