"""`network(HOST)` rules as they apply to `web_fetch`."""

from contextlib import suppress
from weakref import WeakKeyDictionary

import httpx

from oven import Agent, ToolContext, ToolResult
from oven.gate import RUN, Decision, Verdict
from oven.hooks import RunCall
from oven.timeouts import Timeout
from oven.tools.web import judged_addresses
from oven_app.safety import hosts
from oven_app.safety.files import RESTRICTIONS
from oven_app.safety.hosts import Target, covering
from oven_app.safety.policy import Policy
from oven_app.safety.resolving import resolve
from oven_app.safety.rules import NETWORK, Rule

_LOOK_UP_SECONDS = 5
# The addresses of each call's host, from its verdict until it runs.
_judged = WeakKeyDictionary[Agent, dict[tuple[str, str], list[str]]]()


async def judge_fetch(policy: Policy, context: ToolContext, verdict: Verdict) -> Verdict:
    """`verdict` is that of the mode and of the `web_fetch` rules."""
    if not (target := _target_of(context)):
        return verdict
    if objection := _restriction(policy, target):
        return objection
    if verdict.decision is Decision.RUN:
        return verdict
    allowed = policy.rules(Decision.RUN, NETWORK) + policy.granted
    if not covering(allowed, target):
        return _question(policy, verdict.reason, hosts.rule_for(target))
    found = []
    with suppress(OSError), Timeout(_LOOK_UP_SECONDS):  # the user's proxy may know the name
        found = await resolve(target)
    _judged.setdefault(context.agent, {})[_key(context)] = [text for text, _, _ in found]
    for _, address, place in found:
        if objection := _restriction(policy, Target(str(address), target.port)):
            return objection
        if not hosts.opens(allowed, target, address, place):
            reason = f"{target.host} leads to {place} ({address})."
            return _question(policy, reason, hosts.own_rule_for(target, address, place))
    return RUN


async def fetch_as_judged(context: ToolContext, run: RunCall) -> ToolResult:
    token = judged_addresses.set(_judged.get(context.agent, {}).pop(_key(context), None))
    try:
        return await run(context)
    finally:
        judged_addresses.reset(token)


def _key(context: ToolContext) -> tuple[str, str]:
    return context.call.id, str(context.arguments.get("url"))


def _target_of(context: ToolContext) -> Target | None:
    """Parsed by httpx, so that the rule and the request agree on the host."""
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(str(context.arguments.get("url", "")).strip())
        host = hosts.plain_host(url.raw_host.decode())
        if host and "*" not in host:
            return Target(host, url.port or (80 if url.scheme == "http" else 443))
    return None


def _restriction(policy: Policy, target: Target) -> Verdict | None:
    for decision, effect in RESTRICTIONS.items():
        if rule := covering(policy.rules(decision, NETWORK), target):
            return Verdict(decision, f"The rule {rule} {effect} this call.")
    return None


def _question(policy: Policy, reason: str, rule: Rule) -> Verdict:
    return Verdict(
        Decision.ASK, reason, str(rule), policy.remember, lambda _: policy.granted.append(rule)
    )
