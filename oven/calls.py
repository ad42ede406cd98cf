"""Scheduling the calls of one reply.

They take effect as if they ran one by one: an exclusive call waits for all the calls before it and
holds up all those after it, and the others overlap. They start, ask the user and are saved in the
model's order. A call only ever waits for earlier ones, so nothing can deadlock.
"""

from contextlib import AsyncExitStack
from functools import partial
from typing import TYPE_CHECKING

import trio
from attrs import evolve

from oven.events import CallDoneEarly, CallEnded
from oven.invoke import Invocation
from oven.messages import ToolCall

if TYPE_CHECKING:
    from oven.agent import Agent


class _Slot:
    def __init__(self, agent: "Agent", call: ToolCall, previous: "_Slot | None") -> None:
        self.invocation = Invocation(agent, call, partial(_wait_for_turn_to_ask, previous))
        self.previous = previous
        self.result = agent.progress.known_result(call)
        self.done_asking = trio.Event()
        self.done = trio.Event()

    async def run(self) -> None:
        self.result = self.result or await self.invocation.run(cleared=self.done_asking.set)
        self.done_asking.set()
        self.done.set()


async def _wait_for_turn_to_ask(earlier: _Slot | None) -> None:
    while earlier:
        if not earlier.done_asking.is_set():
            await earlier.done_asking.wait()
        earlier = earlier.previous


async def run_calls(agent: "Agent", calls: list[ToolCall]) -> None:
    """Leaves one result in the history for each call, even when cancelled.

    Only `agent.progress` can have some of them left open, for a later process to finish.
    """
    slots: list[_Slot] = []
    saved = 0

    def make_slots() -> None:
        for call in calls[len(slots) :]:
            slots.append(_Slot(agent, call, slots[-1] if slots else None))

    def save_next() -> None:
        nonlocal saved
        slot, saved = slots[saved], saved + 1
        invocation = slot.invocation
        result = evolve(slot.result or invocation.cancelled(), call_id=invocation.call.id)
        agent.history.append(result)
        agent.emit(CallEnded(invocation.call, invocation.subject, result, invocation.seconds))

    async def run_and_save(slot: _Slot) -> None:
        await slot.run()
        agent.progress.ended(slot.invocation.call)
        while saved < len(slots) and slots[saved].result:
            save_next()
        if slot.result and slot in slots[saved:]:
            agent.progress.done_early(evolve(slot.result, call_id=slot.invocation.call.id))
            agent.emit(CallDoneEarly(slot.invocation.call.id, slot.result.is_error))

    async def start_in_order(nursery: trio.Nursery) -> None:
        running: list[_Slot] = []
        for slot in slots:
            exclusive = await slot.invocation.is_exclusive()
            while exclusive and running:
                await running.pop().done.wait()
            # trio shuffles the tasks that start together. File reads may, as they share a thread.
            if running and not slot.invocation.reads:
                await trio.lowlevel.checkpoint()
            nursery.start_soon(run_and_save, slot)
            if exclusive:
                await slot.done.wait()
            else:
                running.append(slot)

    try:
        async with AsyncExitStack() as stack:
            for bracket in agent.hooks.around_calls:
                await stack.enter_async_context(bracket(agent, calls))
            make_slots()  # only now, as a bracket may wait for the tools that the calls name
            if len(slots) == 1:  # most replies: nothing to order, and a task costs time
                await run_and_save(slots[0])
            else:
                await start_in_order(await stack.enter_async_context(trio.open_nursery()))
    finally:
        make_slots()
        if not agent.progress.leaves_calls_open():
            while saved < len(slots):
                save_next()
