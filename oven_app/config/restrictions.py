"""Settings that hold the agent back. If nothing reads one, oven must not go on as if it held."""

from collections.abc import Collection
from typing import Any

from oven.wording import slip_of

# By key, the feature that keeps it. Without `memory` or `subagents` there is nothing to limit.
_KEPT_BY = {
    "budget": "budget",
    "max_steps": "step_limit",
    "check": "check",
    "hooks": "shell_hooks",
    "sandbox": "sandbox",
}
KEYS = {"deny", "ask", "mode", "disabled", "memory", "max_subagents", *_KEPT_BY}
# Other agents' keys and likely guesses, without `_`, and what does their job here.
_OTHER_WORDS = {
    "deny": "denied denylist denyrules block blocked disallowedtools disabledtools excludetools",
    "mode": "permissionmode approvalpolicy sandboxmode readonly",
    "max_steps": "maxturns",
    "budget": "maxbudget maxbudgetusd maxcost",
}


def why_not_kept(key: str, value: Any, read: Collection[str]) -> str:
    """For a key that nothing has read. Empty if it restricts nothing."""
    if key in _KEPT_BY and _restricts(key, value):
        feature = _KEPT_BY[key]
        return f"`{key}` cannot be kept, as `disabled` names {feature}. Remove one of the two."
    return "" if key in KEYS else why_misspelt(key, value, read)


def why_misspelt(key: str, value: Any, read: Collection[str]) -> str:
    """Empty unless an unknown key is plainly meant to restrict."""
    others = (ours for ours, words in _OTHER_WORDS.items() if key.replace("_", "") in words.split())
    if (meant := next(others, "") or slip_of(key, sorted({*KEYS, *read}))) in KEYS:
        return f"`{key}` is not a setting, so it would restrict nothing. Did you mean `{meant}`?"
    return why_misplaced(key, value)


def why_misplaced(table: str, values: Any) -> str:
    """In TOML, a line that is added at the end of a file lands in its last table."""
    for key in ("deny", "ask", "budget", "max_steps") if isinstance(values, dict) else ():
        if values.get(key):
            return f"`{key}` restricts nothing inside `{table}`. Move it above the first table."
    return ""


def _restricts(key: str, value: Any) -> bool:
    if key == "sandbox" and isinstance(value, dict):
        return bool(value.get("hidden"))
    if key == "hooks" and isinstance(value, list | tuple):
        return any(isinstance(hook, dict) and hook.get("on") == "before_call" for hook in value)
    return True
