"""Events to any number of observers, none of which can slow the publisher."""

from collections import deque
from collections.abc import AsyncIterator
from contextvars import Context, copy_context
from typing import Any, Self, cast

import trio
from attrs import evolve

from oven.events import Delta, Event
from oven.generics import Generic, Kind
from oven_app.events import Lagged

# How far behind an observer may fall before its backlog is replaced by `Lagged`.
MAX_BACKLOG_EVENTS = 10_000
MAX_BACKLOG_CHARS = 8_000_000


class _Waiting:
    """An event that an observer has not taken yet, with the deltas merged into it since."""

    __slots__ = ("agent", "context", "event", "pieces", "seq")

    def __init__(self, event: Event, seq: int, agent: str, context: Context) -> None:
        self.event, self.seq, self.agent, self.context = event, seq, agent, context
        self.pieces = [event.text] if isinstance(event, Delta) else []

    def absorb(self, delta: Delta, seq: int, agent: str) -> bool:
        first = self.event
        if type(first) is not type(delta) or (first.call_id, self.agent) != (delta.call_id, agent):
            return False
        self.pieces.append(delta.text)
        self.seq = seq
        return True

    def stamped(self) -> Event:
        merged = {"text": "".join(self.pieces), "merged": len(self.pieces)} if self.pieces else {}
        return evolve(self.event, seq=self.seq, agent=self.agent, **merged)


class Subscription(AsyncIterator[Kind], Generic[Kind]):
    """The events from now on, in order. It ends when the app has closed and all are taken."""

    def __init__(self, bus: "Bus", kinds: tuple[type[Event], ...]) -> None:
        self._bus = bus
        self._kinds = kinds or (Event,)
        self._backlog: deque[_Waiting] = deque()
        self._chars = 0
        self.context = bus.context  # that of the latest event taken
        self._taken_up_to = bus.seq
        self._waiting = trio.lowlevel.ParkingLot()
        self._on_idle = trio.lowlevel.ParkingLot()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    async def __anext__(self) -> Kind:
        if not await self.wait():
            raise StopAsyncIteration
        return self._take()

    async def next_batch(self) -> list[Kind]:
        """All that waits, once something does. Empty at the end."""
        await self.wait()
        return self.take_waiting()

    def take_waiting(self) -> list[Kind]:
        return [self._take() for _ in range(len(self._backlog))]

    def close(self) -> None:
        self._bus.subscriptions.discard(self)
        self._bus.awaited.discard(self)
        self._waiting.unpark_all()
        self._on_idle.unpark_all()

    def offer(self, event: Event, seq: int, agent: str) -> None:
        if not isinstance(event, self._kinds):
            return
        backlog, context = self._backlog, self._bus.context
        if len(backlog) >= MAX_BACKLOG_EVENTS or self._chars >= MAX_BACKLOG_CHARS:
            backlog.clear()
            backlog.append(_Waiting(Lagged(seq - 1 - self._taken_up_to), seq - 1, "", context))
            self._chars = 0
        if isinstance(event, Delta):
            self._chars += len(event.text)
            if backlog and backlog[-1].absorb(event, seq, agent):
                return
        backlog.append(_Waiting(event, seq, agent, context))
        self._waiting.unpark_all()

    async def wait(self) -> bool:
        """Until there is something to take, or, with False, until the end."""
        if self._backlog:
            await trio.lowlevel.checkpoint()
        while not self._backlog and self in self._bus.subscriptions:
            self._on_idle.unpark_all()
            await self._waiting.park()
        return bool(self._backlog)

    async def caught_up(self) -> None:
        """Until its reader has dealt with every event, and waits for the next."""
        if not self._waiting and self in self._bus.subscriptions:
            await self._on_idle.park()

    def _take(self) -> Kind:
        waiting = self._backlog.popleft()
        self._chars -= sum(map(len, waiting.pieces))
        self._taken_up_to, self.context = waiting.seq, waiting.context
        return cast(Kind, waiting.stamped())


class Bus:
    def __init__(self) -> None:
        self.seq = 0
        self.context = copy_context()  # of the turn or command that runs, else the app's own
        self.subscriptions: set[Subscription] = set()
        self.awaited: set[Subscription] = set()  # of observers on other threads
        self._closed = False

    def subscribe(self, *kinds: type[Event]) -> Subscription[Any]:
        subscription: Subscription = Subscription(self, kinds)
        if not self._closed:
            self.subscriptions.add(subscription)
        return subscription

    def publish(self, event: Event, agent: str = "") -> None:
        self.seq += 1
        for subscription in tuple(self.subscriptions):  # one may close itself
            subscription.offer(event, self.seq, agent)

    async def let_observers_catch_up(self, seconds: float) -> None:
        if self.awaited:
            with trio.move_on_after(seconds):
                for subscription in list(self.awaited):
                    await subscription.caught_up()

    def close(self) -> None:
        self._closed = True
        for subscription in list(self.subscriptions):
            subscription.close()
