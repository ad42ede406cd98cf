"""Each turn ends with what the record says of it: the files changed, and how they were checked."""

from typing import TYPE_CHECKING

from oven import Agent, AssistantMessage, Capability, ToolContext, ToolResult
from oven.hooks import RunCall
from oven.lazy import lazy, loaded
from oven_app import ExtensionApi

if TYPE_CHECKING:
    from oven_app.features.receipt import ledger, reminding
else:
    ledger = lazy("oven_app.features.receipt.ledger")
    reminding = lazy("oven_app.features.receipt.reminding")


def register(api: ExtensionApi) -> None:
    ledgers: dict[int, ledger.Ledger] = {}  # of the running turn, once it does more than read

    async def record(context: ToolContext, run: RunCall) -> ToolResult:
        if not (turn := api.turn) or context.tool.capability is Capability.READ:
            return await run(context)
        await loaded(ledger)
        if turn.id not in ledgers:
            ledgers[turn.id] = ledger.Ledger(api)
            turn.finishers.append(ledgers[turn.id].add_receipt)
        return await ledgers[turn.id].record(context, run)

    async def remind(agent: Agent, reply: AssistantMessage) -> bool:
        kept = ledgers.get(api.turn.id) if api.turn and agent.is_main else None
        if not kept or kept.has_reminded:
            return False
        if reminder := await reminding.reminder(api, kept, reply):
            kept.has_reminded = True
            agent.note(reminder)
        return bool(reminder)

    api.wrap_call(record, order=-1)  # outside undo, which by then knows what the call changed
    api.before_finish(remind)
    api.after_turn(lambda _: ledgers.clear())
