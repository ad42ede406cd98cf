"""The names that rules, roles and hooks give tools: oven's own, other agents', and slips."""

import re
from collections.abc import Collection, Iterable

from oven.dialects import FOREIGN_TOOLS
from oven.wording import slip_of
from oven_app.safety.rules import NETWORK, matches

MCP = "mcp__"
# These may be switched off, so a name among them is no mistake even where the tool is missing.
_BUILT_IN = {tool.ours for tool in FOREIGN_TOOLS.values()} | {"recall", "report"}
_BUILT_IN |= {"memory_read", "memory_write", "memory_forget", "tool_search", "tool_call"}
_BUILT_IN |= {"apply_patch", "plan_submit", "oven_docs", "oven_status", NETWORK}


def in_ovens_words(name: str, *, restricts: bool) -> str:
    """The pattern, in lower case, for the tools that another agent means by a name."""
    name = name.lower()
    if name.startswith(MCP) and name.count("__") == 1 and "*" not in name:
        return f"{name}__*"
    foreign = FOREIGN_TOOLS.get(name)
    return foreign.ours if foreign and (restricts or foreign.is_whole) else name


def covers(name: str, tool: str, *, restricts: bool) -> bool:
    """Whether an entry in a list of tools, such as a role's or a hook's, stands for this tool."""
    patterns = name.lower(), in_ovens_words(name, restricts=restricts)
    return any(matches(tool.lower(), pattern) for pattern in patterns)


def is_unknown(name: str, tools: Collection[str]) -> bool:
    """Never for a pattern or an MCP server's tool, as what they name may come later."""
    name = name.lower()
    return not ("*" in name or "__" in name or name in _BUILT_IN or name in map(str.lower, tools))


def likely_tool(name: str, tools: Collection[str]) -> str:
    """The tool that an unknown name is a slip for, if any."""
    # Among all the foreign names, too many words would pass for slips: `review` for `view`.
    foreign = [key for key, tool in FOREIGN_TOOLS.items() if tool.is_whole or key == name.lower()]
    meant = slip_of(name.lower(), [*tools, *foreign])
    return meant if meant in tools else in_ovens_words(meant, restricts=True)


def misspelt_tool(names: Iterable[str], tools: Collection[str]) -> str:
    """What to say of the first slip in a list of tools. Empty if there is none."""
    for name in names:
        if is_unknown(in_ovens_words(name, restricts=True), tools) and (
            meant := likely_tool(name, tools)
        ):
            return f"{name} names no tool. Did you mean `{meant}`?"
    return ""


def may_mean_mcp_tool(name: str, tool: str, tools: Collection[str]) -> bool:
    """Whether a name that fits no tool could be meant for this one.

    A server's tools are known too late to stop the start, and their names may have been cleaned.
    """
    if not (name.lower().startswith(MCP) and tool.startswith(MCP)):
        return False
    name = in_ovens_words(name, restricts=True)
    parts = zip(name.split("__", 2)[1:], tool.lower().split("__", 2)[1:], strict=False)
    is_near = all(_may_mean(written, real) for written, real in parts)
    return is_near and not any(matches(other.lower(), name) for other in tools)


def _may_mean(written: str, real: str) -> bool:
    cut, was_cleaned = re.subn(r"-[0-9a-f]{6}$", "", real)
    written, cut = (re.sub(r"[^a-z0-9*]+", "_", each) for each in (written, cut))
    is_start = bool(was_cleaned) and written.startswith(cut)
    return is_start or matches(cut, written) or bool(slip_of(written, [cut]))
