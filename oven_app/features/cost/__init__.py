"""`/cost`: the bill, and what broke the cache."""

from oven import Usage
from oven_app import ExtensionApi, Reply
from oven_app.core.system_prompt import ToolsChanged
from oven_app.extensions.services import Catalog
from oven_app.features.cost.breaks import BreakLog
from oven_app.models.prices import Prices, how_to_set_a_price
from oven_app.models.rates import money
from oven_app.models.selection import EffortChanged


def register(api: ExtensionApi) -> None:
    prices, breaks = api.service(Prices), BreakLog(api)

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
            *(["Some of this is estimated, for cancelled replies."] if usage.estimated else []),
            f"Cache: {share:.0%} of input ({cached})",
            *breaks.lines(),
            *(row.text for row in await api.service(Catalog).report("cost")),
        ]
        facts = {"usage": usage, "cache_share": share, "cache_breaks": breaks.saved.latest}
        return Reply("\n".join(lines), data=facts)

    api.after_reply(breaks.after_reply)
    api.on_history(breaks.on_history)
    api.observe(lambda _: breaks.expect("tools changed"), ToolsChanged)
    api.observe(lambda _: breaks.expect("effort changed"), EffortChanged)
    api.add_slash_command("cost", "Show tokens, money and cache use", show)
