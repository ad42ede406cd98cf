"""Each turn ends with what the record says of it: the files changed, and how they were checked."""

from typing import TYPE_CHECKING

from oven import Agent, AssistantMessage, Capability, ToolContext, ToolResult
from oven.hooks import RunCall
from oven.lazy import lazy, loaded
from oven.messages import Stop
from oven_app import ExtensionApi
from oven_app.models.current import CurrentModel
from oven_app.runtime.turn import Turn
from oven_app.stages import BeforeRequest

if TYPE_CHECKING:
    from oven_app.features.receipt import claims, insisting, ledger, reminding
else:
    claims = lazy("oven_app.features.receipt.claims")
    insisting = lazy("oven_app.features.receipt.insisting")
    ledger = lazy("oven_app.features.receipt.ledger")
    reminding = lazy("oven_app.features.receipt.reminding")

_KEPT = "receipt"


def register(api: ExtensionApi) -> None:
    # By the id of the running turn, once there may be something to say of it.
    ledgers: dict[int, ledger.Ledger] = {}

    async def ledger_of(turn: Turn) -> "ledger.Ledger":
        await loaded(ledger)
        if turn.id not in ledgers:
            ledgers[turn.id] = ledger.Ledger(api, turn.kept.setdefault(_KEPT, {}))
            turn.finishers.append(ledgers[turn.id].add_receipt)
        return ledgers[turn.id]

    async def record(context: ToolContext, run: RunCall) -> ToolResult:
        if not api.turn or context.tool.capability is Capability.READ:
            return await run(context)
        return await (await ledger_of(api.turn)).record(context, run)

    async def take_up(agent: Agent) -> None:
        """A turn that goes on after a restart may make no further call."""
        if api.turn and _KEPT in api.turn.kept:
            await ledger_of(api.turn)

    async def tell_of_old_failures(agent: Agent) -> None:
        if api.turn and agent.is_main and (kept := ledgers.get(api.turn.id)):
            await kept.tell_of_old_failures(agent)

    async def is_small_and_local(agent: Agent) -> bool:
        current = api.service(CurrentModel)
        is_local = bool(current.connection and current.connection.is_local)
        return is_local and await current.has_small_window(agent)

    async def expect_edit(agent: Agent) -> None:
        agent.expects_call = False
        if agent.is_main and api.turn and await is_small_and_local(agent):
            agent.expects_call = await insisting.owes_edit(api, await ledger_of(api.turn))

    async def ask_for_edit(agent: Agent, reply: AssistantMessage) -> AssistantMessage:
        if reply.calls or reply.stop is not Stop.DONE or not (agent.is_main and api.turn):
            return reply
        if await is_small_and_local(agent) and claims.may_mean_edit(reply.text):
            return await insisting.with_the_edit_meant(api, await ledger_of(api.turn), reply)
        return reply

    async def note_claim(agent: Agent, reply: AssistantMessage) -> bool:
        if agent.is_main and api.turn and claims.claims_own_fix(reply.text):
            (await ledger_of(api.turn)).facts["has_claimed_fix"] = True
        return False

    async def remind(agent: Agent, reply: AssistantMessage) -> bool:
        kept = ledgers.get(api.turn.id) if api.turn and agent.is_main else None
        if not kept or kept.facts["has_reminded"]:
            return False
        if reminder := await reminding.reminder(api, kept, reply):
            kept.facts["has_reminded"] = True
            agent.note(reminder)
        return bool(reminder)

    def forget(_: object) -> None:
        ledgers.clear()
        api.agent.expects_call = False

    api.wrap_call(record, order=-1)  # outside undo, which by then knows what the call changed
    api.before_request(take_up, stage=BeforeRequest.RECORD)  # before a limit can end the turn
    api.before_request(tell_of_old_failures)
    api.before_request(expect_edit)
    api.after_reply(ask_for_edit, order=-2)  # before the hooks that look at a reply's calls
    api.before_finish(note_claim, order=-1)
    api.before_finish(remind)
    api.after_turn(forget)
