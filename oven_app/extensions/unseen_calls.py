"""A call that a feature makes for itself. The gate judges it, but no front end is told of it."""

from typing import Any

from attrs import evolve

from oven import Agent, ToolCall, ToolResult
from oven.asking import Ask
from oven.events import Emit
from oven.invoke import Invocation


async def call_unseen(
    agent: Agent,
    tool: str,
    arguments: dict[str, Any],
    *,
    call_id: str,
    ask: Ask | None = None,
    emit: Emit = lambda event: None,
) -> ToolResult:
    """Without `ask`, whatever needs approval is refused.

    Its events go only to `emit`: front ends expect them only after a reply that makes the call.
    """
    caller = evolve(agent, ask=ask, emit=emit)
    return await Invocation(caller, ToolCall(call_id, tool, arguments)).run()
