"""From tokens to money."""

import itertools
import time
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from oven import Usage

# For each kind of token, pairs of a prompt size and the USD per million that apply above it.
Rates: TypeAlias = Mapping[str, Sequence[Sequence[float]]]


def rates_at(periods: Sequence[Mapping[str, Any]], moment: float) -> Rates | None:
    """The rates of a catalog listing that hold at a moment, if they cover a whole request."""
    utc = time.gmtime(moment)
    date, minute = time.strftime("%Y-%m-%d", utc), utc.tm_hour * 60 + utc.tm_min

    def applies(period: Mapping[str, Any]) -> bool:
        if hours := period.get("hours"):
            start, end = hours
            return bool(start <= minute < end if start <= end else not end <= minute < start)
        return bool(period.get("since", "") <= date)

    rates: Rates = next(filter(applies, reversed(periods)), periods[0])["rates"]
    return rates if "input" in rates and "output" in rates else None


def cost_of(usage: Usage, rates: Rates) -> float | None:
    if is_free(rates):
        return 0.0
    if not usage.prompt:
        return None  # every request has a prompt, so the server did not count
    tokens = {
        "input": usage.input,
        "output": usage.output,
        "cache_read": usage.cache_read,
        "cache_write": usage.cache_write - usage.cache_write_1h,
        "cache_write_1h": usage.cache_write_1h,
    }
    return sum(tokens[kind] * price_of(kind, rates, usage.prompt) for kind in tokens) / 1e6


def price_of(kind: str, rates: Rates, prompt: int) -> float:
    """USD per million tokens of one kind, in a request of this size.

    Without a rate of their own, cached tokens cost what other input does, and those written for
    an hour twice that, as at Anthropic.
    """
    if kind not in rates:
        return price_of("input", rates, prompt) * (2 if kind == "cache_write_1h" else 1)
    return max((start, price) for start, price in rates[kind] if start < max(prompt, 1))[1]


def steep_tiers(rates: Rates) -> list[float]:
    """The prompt sizes above which input costs at least half as much again."""
    tiers = itertools.pairwise(sorted(map(tuple, rates["input"])))
    return [start for (_, below), (start, above) in tiers if above >= below * 1.5 > 0]


def is_free(rates: Rates) -> bool:
    return not any(price for tiers in rates.values() for _, price in tiers)


def money(usd: float) -> str:
    """A small amount never looks like nothing."""
    if 0 < usd < 0.0001:
        return "under $0.0001"
    return f"${usd:,.4f}" if 0 < usd < 1 else f"${usd:,.2f}"
