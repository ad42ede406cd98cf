"""A process on the other side ends by itself unless its owner keeps showing signs of life.

A fetch is one. This gives them for a process that nobody reads from, and for the daemons it leaves.
"""

import math
from contextlib import suppress

import trio

from oven.host.remote.channel import Answer, Background, Call, Channel

LEASE_SECONDS = 300
_RENEWALS_PER_LEASE = 10


def is_released(answer: Answer) -> bool:
    return answer.errors.endswith("released")


class Lease:
    def __init__(self, channel: Channel, name: str, seconds: float) -> None:
        self._channel, self._name, self._seconds = channel, name, seconds
        self.is_in_use = True  # its files stay, even if nothing of it runs
        self.is_over = False
        self._renewing = Background(self._renew) if math.isfinite(seconds) else None

    def end(self) -> None:
        self.is_over = True
        if self._renewing:
            self._renewing.cancel()

    async def _renew(self) -> None:
        failures = 0
        while failures <= _RENEWALS_PER_LEASE:
            await trio.sleep(self._seconds / _RENEWALS_PER_LEASE)
            if self.is_over:
                return
            failures += 1
            calls: list[Call] = [("renew", self._name)]
            calls += [] if self.is_in_use else [("release", self._name)]
            with suppress(OSError):
                self.is_over |= is_released((await self._channel.ask("processes", calls))[-1])
                failures = 0
