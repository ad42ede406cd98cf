"""Prices every reply of every agent, once, and shows the bill."""

import trio
from attrs import evolve

from oven import Agent, AssistantMessage, Usage
from oven_app.commands import Reply
from oven_app.extensions.api import ExtensionApi
from oven_app.features.cost.breaks import BreakLog
from oven_app.features.cost.prices import Prices, how_to_set_a_price
from oven_app.features.cost.rates import cost_of, money
from oven_app.features.models.selection import EffortChanged
from oven_app.features.prefix import ToolsChanged

CATALOG_PATIENCE = 5  # seconds; it starts with the request and takes about one


def register(api: ExtensionApi) -> None:
    prices, breaks = Prices(api), BreakLog(api)

    async def price(agent: Agent, reply: AssistantMessage) -> AssistantMessage:
        # Shielded, since the reply is whole and paid for but not saved yet.
        with trio.move_on_after(CATALOG_PATIENCE, shield=True):
            if reply.usage.cost is None and (found := await prices.of(reply.model)):
                cost = cost_of(reply.usage, found.rates)
                return evolve(reply, usage=evolve(reply.usage, cost=cost))
        return reply

    async def cost_line(usage: Usage) -> str:
        model = api.state.model
        found = await prices.of(model)
        if usage.cost is not None:
            return f"Cost: {money(usage.cost)}" + (f" ({model}: {found.source})" if found else "")
        if found or not model:
            return "Cost: unknown, as some replies had no price or no token counts."
        return f"Cost: unknown, as {model} has no known price. {how_to_set_a_price(model)}"

    async def show(_: str) -> Reply:
        usage = api.state.usage
        share = usage.cache_read / usage.prompt if usage.prompt else 0.0
        thinking = f" ({usage.reasoning:,} thinking)" if usage.reasoning else ""
        cached = f"{usage.cache_read:,} read, {usage.cache_write:,} written"
        lines = [
            await cost_line(usage),
            f"Tokens: {usage.prompt:,} in, {usage.output:,} out{thinking}",
            f"Cache: {share:.0%} of input ({cached})",
            *breaks.lines(),
            *(row.text for row in await api.report("cost")),
        ]
        facts = {"usage": usage, "cache_share": share, "cache_breaks": breaks.saved.latest}
        return Reply("\n".join(lines), data=facts)

    api.after_reply(price, order=-100)
    api.after_reply(breaks.after_reply)
    api.on_history(breaks.on_history)
    api.observe(lambda _: breaks.expect("tools changed"), ToolsChanged)
    api.observe(lambda _: breaks.expect("effort changed"), EffortChanged)
    api.add_slash_command("cost", "Show tokens, money and cache use", show)
