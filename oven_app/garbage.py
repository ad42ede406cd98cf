"""Spares the garbage collector searches that would find nothing."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

ALLOWANCE = 10  # usual thresholds, for each app after the first


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes many lasting objects, such as reading a session."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class Collector:
    """Keeps the cost for each app the same, however many are open.

    While an app waits among many, what it has just made outlives the collections that the others
    set off. It would all be promoted, and then searched again and again.
    """

    def __init__(self) -> None:
        self._changing = threading.Lock()
        self._apps = 0
        self._usual = 0

    @contextmanager
    def allowing_for_an_app(self) -> Iterator[None]:
        self._count(1)
        try:
            yield
        finally:
            self._count(-1)

    def _count(self, change: int) -> None:
        with self._changing:
            before, self._apps = self._apps, self._apps + change
            if before == 1:
                self._usual = gc.get_threshold()[0]
            if before and self._apps:
                gc.set_threshold(self._usual * (1 + ALLOWANCE * (self._apps - 1)))


collector = Collector()
