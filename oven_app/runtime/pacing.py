"""Letting a crowd of agents begin their steps a few at a time.

trio runs all ready tasks in rounds, so hundreds of agents would go through a step side by side.
What each makes on the way would then live long enough to set off full garbage collections.
"""

import trio

_AT_ONCE = 8
_ROUNDS_APART = 30  # about what a step takes


class _Crowd:
    def __init__(self) -> None:
        self._arriving = 0
        self._waiting = trio.lowlevel.ParkingLot()
        self._is_admitting = False

    async def join(self) -> None:
        self._arriving += 1
        is_crowded = self._arriving > _AT_ONCE or self._is_admitting
        try:
            if is_crowded:
                await self._wait()
            else:
                await trio.lowlevel.checkpoint()
        finally:
            self._arriving -= 1

    async def _wait(self) -> None:
        if not self._is_admitting:
            self._is_admitting = True
            trio.lowlevel.spawn_system_task(self._admit)
        await self._waiting.park()

    async def _admit(self) -> None:
        while self._waiting:
            for _ in range(_ROUNDS_APART):
                await trio.lowlevel.checkpoint()
            self._waiting.unpark(count=_AT_ONCE)
        self._is_admitting = False


_crowd = trio.lowlevel.RunVar[_Crowd | None]("starting steps", default=None)


async def pace(_: object) -> None:
    """It waits only for rounds of the loop, never for another agent's work."""
    if (crowd := _crowd.get()) is None:
        _crowd.set(crowd := _Crowd())
    await crowd.join()
