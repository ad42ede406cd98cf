"""What Claude's generations take for thinking, effort, output and caching, and how they count."""

import re

from oven.messages import Usage
from oven.provider import ModelRequest
from oven.providers.endpoint import Endpoint, Quirks, nearest_effort
from oven.providers.reply import Json, tokens_in

MIN_BUDGET = 1024
_BUDGETS = {"minimal": MIN_BUDGET, "low": 2048, "medium": 8192, "high": 16384}
_TOP_BUDGET = 32768
_OUTPUT_LIMITS = (((5, 6), 128_000), ((4, 5), 64_000), ((0, 0), 16_384))  # from a version on
_CAN_STOP_THINKING = {("opus", (5, 0)), ("sonnet", (5, 0)), ("haiku", (5, 5))}


def generation(model: str) -> tuple[str, tuple[int, int]]:
    """Such as ("opus", (4, 6)). Other makers' models count as older than any Claude."""
    found = re.search(r"claude-([a-z]+)-(\d+)(?:[-.](\d\d?)(?!\d))?", model)
    return (found[1], (int(found[2]), int(found[3] or 0))) if found else ("", (0, 0))


def reads_system_entries(model: str) -> bool:
    """Sonnet 5.0 accepts them too, but ignores them."""
    family, version = generation(model)
    return version >= ((5, 5) if family in ("sonnet", "haiku") else (4, 8))


def cache_marker(request: ModelRequest, quirks: Quirks) -> Json:
    """The same all through a request, as a longer lifetime may not follow a shorter one."""
    is_long = request.long_cache and "ttl" not in quirks.omit
    return {"type": "ephemeral", "ttl": "1h"} if is_long else {"type": "ephemeral"}


def output_fields(endpoint: Endpoint) -> Json:
    family, version = generation(endpoint.model)
    usual = next(limit for since, limit in _OUTPUT_LIMITS if version >= since)
    limit = endpoint.max_output or endpoint.quirks.output_limit or usual
    fields: Json = {"max_tokens": limit}
    effort = endpoint.effort
    if version < (5, 0) and effort in ("", "none"):
        return fields
    if version < (4, 6):
        budget = min(_BUDGETS.get(effort, _TOP_BUDGET), limit * 3 // 4)
        if budget >= MIN_BUDGET:
            fields["thinking"] = {"type": "enabled", "budget_tokens": budget}
        return fields
    if effort == "none" and (family, version) in _CAN_STOP_THINKING:
        return fields | {"thinking": {"type": "disabled"}}
    # Unless asked for a summary, these models send thinking with no text to show.
    fields["thinking"] = {"type": "adaptive", "display": "summarized"}
    if effort:
        levels = ("low", "medium", "high", *(("xhigh",) if version > (4, 6) else ()), "max")
        fields["output_config"] = {"effort": nearest_effort(effort, levels)}
    return fields


def usage_of(counts: Json) -> Usage:
    return Usage(
        input=tokens_in(counts, "input_tokens"),
        output=tokens_in(counts, "output_tokens"),
        cache_read=tokens_in(counts, "cache_read_input_tokens"),
        cache_write=tokens_in(counts, "cache_creation_input_tokens"),
        reasoning=tokens_in(counts, "output_tokens_details", "thinking_tokens"),
        cache_write_1h=tokens_in(counts, "cache_creation", "ephemeral_1h_input_tokens"),
    )
