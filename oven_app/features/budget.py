"""Stops all agents once this run of oven has spent its money, or can no longer count it."""

from attrs import field, frozen

from oven import Agent, AssistantMessage, LimitReached, OvenError, Usage
from oven_app.config.settings import OPTIONS, positive
from oven_app.errors import ConfigError
from oven_app.extensions.api import ExtensionApi
from oven_app.features.cost.prices import Prices, how_to_set_a_price
from oven_app.features.cost.rates import money
from oven_app.features.models.connection import accountants, connection_to
from oven_app.state import Row


@frozen
class BudgetSettings:
    budget: float | None = field(default=None, validator=positive)


class Spending:
    """Outlives a reload and a change of session."""

    def __init__(self) -> None:
        self.usd = 0.0
        self.unaccounted = ""  # a model whose reply could not be priced
        self.has_started = False


def register(api: ExtensionApi) -> None:
    if not (budget := api.config.read(BudgetSettings).budget):
        return
    prices, spending = Prices(api), api.shared("spending", Spending)

    async def require_price(model: str) -> None:
        # A provider made in Python may price its own replies, which only its first one can show.
        if connection_to(api, model) and not await prices.of(model, even_if_local=True):
            raise ConfigError(
                f"A budget cannot be kept, as {model} has no known price. "
                + how_to_set_a_price(model)
            )

    async def refuse_at_start(cause: str) -> None:
        # With a budget from a file oven must still open, so that the model can be changed.
        if not spending.has_started and api.config.source_of("budget") == OPTIONS:
            spending.has_started = True
            await require_price(api.state.model)

    def require_accounts(*_: object) -> bool:
        if spending.unaccounted:
            raise OvenError(
                f"A reply of {spending.unaccounted} came without token counts or a price, so the "
                "budget cannot be kept. Use a server that reports usage, or run without a budget."
            )
        return False

    async def check(agent: Agent) -> None:
        require_accounts()
        if spending.usd >= budget:
            raise LimitReached(
                f"The budget of {money(budget)} is used up: {money(spending.usd)} spent. "
                "Resume with a new --budget to go on."
            )
        await require_price(agent.provider.model)

    def count(agent: Agent, reply: AssistantMessage) -> AssistantMessage:
        if reply.usage.cost is None:
            spending.unaccounted = reply.model or "the model"
        else:
            spending.usd += reply.usage.cost
        return reply

    async def count_discarded(model: str, usage: Usage) -> None:
        cost = (await prices.priced(model, usage)).cost
        spending.usd += cost or 0.0

    accountants(api)[api.name] = count_discarded
    api.on_history(refuse_at_start)
    api.before_request(check, order=-50)  # after compaction, whose own request costs money
    api.after_reply(count, order=1000)
    api.before_finish(require_accounts, order=-2000)
    api.add_to_report(
        "cost", lambda: [Row(f"Budget: {money(spending.usd)} of {money(budget)} spent in this run")]
    )
