"""Scheduling the calls of one reply.

They run at the same time, except that a file rewrite waits for the file reads before it and
holds up every call after it. The user is asked in the model's order, and results are saved in
that order. A call only ever waits for earlier ones, so nothing can deadlock.
"""

from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

import trio
from attrs import evolve

from oven.events import CallDoneEarly, CallEnded
from oven.invoke import Invocation
from oven.messages import ToolCall, ToolResult

if TYPE_CHECKING:
    from oven.agent import Agent


class _Slot:
    def __init__(self, agent: "Agent", call: ToolCall, earlier: list["_Slot"]) -> None:
        self.invocation = Invocation(agent, call, self._wait_for_turn_to_ask)
        self.earlier = earlier
        self.result: ToolResult | None = None
        self.done_asking = trio.Event()
        self.done = trio.Event()

    async def _wait_for_turn_to_ask(self) -> None:
        for other in self.earlier:
            await other.done_asking.wait()

    async def run(self) -> None:
        mine = self.invocation
        for other in self.earlier:
            if other.invocation.rewrites or (mine.rewrites and other.invocation.reads):
                await other.done.wait()
        self.result = await mine.run(cleared=self.done_asking.set)
        self.done_asking.set()
        self.done.set()


async def run_calls(agent: "Agent", calls: list[ToolCall]) -> None:
    """Leaves one result in the history for each call, even when cancelled."""
    slots: list[_Slot] = []
    saved = 0

    def make_slots() -> None:
        for call in calls[len(slots) :]:
            slots.append(_Slot(agent, call, slots.copy()))

    def save_next() -> None:
        nonlocal saved
        slot, saved = slots[saved], saved + 1
        invocation = slot.invocation
        result = evolve(slot.result or invocation.cancelled(), call_id=invocation.call.id)
        agent.history.append(result)
        agent.emit(CallEnded(invocation.call, invocation.subject, result, invocation.seconds))

    async def run_and_save(slot: _Slot) -> None:
        await slot.run()
        while saved < len(slots) and slots[saved].result:
            save_next()
        if slot.result and slot in slots[saved:]:
            agent.emit(CallDoneEarly(slot.invocation.call.id, slot.result.is_error))

    try:
        async with AsyncExitStack() as stack:
            for bracket in agent.hooks.around_calls:
                await stack.enter_async_context(bracket(agent, calls))
            make_slots()  # only now, as a bracket may wait for the tools that the calls name
            nursery = await stack.enter_async_context(trio.open_nursery())
            for slot in slots:
                nursery.start_soon(run_and_save, slot)
    finally:
        make_slots()
        while saved < len(slots):
            save_next()
