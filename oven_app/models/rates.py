"""From tokens to money."""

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
    """Cached tokens without a rate of their own cost what other input does."""
    if is_free(rates):
        return 0.0
    if not usage.prompt:
        return None  # every request has a prompt, so the server did not count
    total = 0.0
    for kind in ("input", "output", "cache_read", "cache_write"):
        tiers = rates.get(kind, rates["input"])
        _, price = max((start, price) for start, price in tiers if start < usage.prompt)
        total += getattr(usage, kind) * price
    return total / 1e6


def is_free(rates: Rates) -> bool:
    return not any(price for tiers in rates.values() for _, price in tiers)


def money(usd: float) -> str:
    """A small amount never looks like nothing."""
    if 0 < usd < 0.0001:
        return "under $0.0001"
    return f"${usd:,.4f}" if 0 < usd < 1 else f"${usd:,.2f}"
