"""What a model costs: by the user's settings, or else by the catalog."""

import math
import time
from typing import Any, NamedTuple

import trio
from attrs import Factory, evolve

from oven import Agent, AssistantMessage, Usage
from oven.frozen import frozen
from oven.schema import Field, InvalidValue, parse_fields
from oven_app.errors import ConfigError
from oven_app.extensions.api import ExtensionApi
from oven_app.extensions.services import DiscardedUsage
from oven_app.models.connection import Connection
from oven_app.models.rates import Rates, cost_of, rates_at
from oven_app.sessions.records import Spent

CATALOG_TIMEOUT = 5  # seconds; it starts with the request and takes about one

_FIELDS = {
    "input": Field(float, required=True),
    "output": Field(float, required=True),
    "cache_read": Field(float, required=False),
    "cache_write": Field(float, required=False),
    "cache_write_1h": Field(float, required=False),
}


@frozen
class PriceSettings:
    prices: dict[str, dict[str, Any]] = Factory(dict)


class Price(NamedTuple):
    rates: Rates
    source: str


def how_to_set_a_price(model: str) -> str:
    return (
        f'Add [prices."{model}"] to config.toml, with `input` and `output` in USD per million '
        "tokens."
    )


class Prices:
    def __init__(self, api: ExtensionApi) -> None:
        self._api = api
        # By the name that replies carry. A provider that was made in Python has none.
        self.connections: dict[str, Connection] = api.shared("connections", dict)
        self._given = {
            model: self._checked(model, table)
            for model, table in api.config.read(PriceSettings).prices.items()
        }

    async def of(
        self, model: str, *, even_if_local: bool = False, even_on_a_plan: bool = False
    ) -> Price | None:
        """May wait for the catalog, the first time that a model is ever used."""
        connection = self.connections.get(model)
        ids = (connection.choice.model, connection.model_behind) if connection else ()
        for name in (model, *ids):
            if name in self._given:
                return self._given[name]
        if connection and (preset := connection.site.preset).is_plan and not even_on_a_plan:
            usage = f"; manage usage at {preset.usage_url}" if preset.usage_url else ""
            return Price({"input": [(0, 0)], "output": [(0, 0)]}, f"paid by your plan{usage}")
        listing = connection and await connection.listing(even_if_local=even_if_local)
        if listing and (rates := rates_at(listing.periods, time.time())):
            return Price(rates, f"the list prices of {listing.vendor}")
        return None

    async def rates_of(self, model: str) -> Rates | None:
        """For a choice that must not hold up a request for long. What costs more drains a plan."""
        with trio.move_on_after(CATALOG_TIMEOUT):
            if found := await self.of(model, even_on_a_plan=True):
                return found.rates
        return None

    async def priced(self, model: str, usage: Usage) -> Usage:
        # Shielded, since the tokens are paid for but not saved yet.
        with trio.move_on_after(CATALOG_TIMEOUT, shield=True):
            if usage.cost is None and (found := await self.of(model)):
                return evolve(usage, cost=cost_of(usage, found.rates))
        return usage

    async def price_reply(self, _: Agent, reply: AssistantMessage) -> AssistantMessage:
        return evolve(reply, usage=await self.priced(reply.model, reply.usage))

    async def count_discarded(self, model: str, usage: Usage) -> None:
        """An attempt that led to no reply is paid for all the same."""
        api, usage = self._api, await self.priced(model, usage)
        if usage.estimated and usage.cost is None and api.session.timeline.spent.cost:
            usage = evolve(usage, cost=0.0)  # a guess must not void the costs that a server stated
        if api.turn:
            api.turn.usage += usage
        api.session.append(Spent(api.session.timeline.spent + usage))
        api.update_state(usage=api.session.timeline.spent)
        for counter in api.services(DiscardedUsage):
            counter.add(usage)

    def _checked(self, model: str, table: dict[str, Any]) -> Price:
        source = self._api.config.source_of("prices")
        try:
            prices = parse_fields(table, _FIELDS, f"prices.{model}")
            for kind, price in prices.items():
                if not 0 <= price < math.inf:
                    raise InvalidValue(f"prices.{model}.{kind}", f"must be 0 or more, not {price}")
        except InvalidValue as error:
            raise ConfigError(f"In {source}: {error}.") from None
        return Price(
            {kind: [(0, price)] for kind, price in prices.items()}, f"the prices in {source}"
        )
