"""Rules that can match no call. One that was meant to restrict must not pass for protection."""

import shutil
from collections.abc import Mapping
from typing import NamedTuple

from oven import Tool
from oven_app.safety.rules import FILE_READERS, FILE_WRITERS, Rule
from oven_app.safety.spellings import meanings
from oven_app.safety.tool_names import MCP, is_unknown, likely_tool


class Flaw(NamedTuple):
    text: str
    is_certain: bool  # else the rule may be for a tool that only other runs have


def flaw_of(rule: Rule, tools: Mapping[str, Tool], *, restricts: bool) -> Flaw | None:
    if not (meant := meanings(rule, restricts=restricts)):
        return Flaw(f"the rule {rule} allows nothing. Write file_write({rule.pattern}).", True)
    by_name = {name.lower(): tool for name, tool in tools.items()}
    name, pattern = meant[0].tool.lower(), meant[0].pattern
    if is_unknown(name, tools):
        return _of_unknown_tool(rule, tools)
    if not pattern or pattern[0] in "{*" or name in FILE_READERS + FILE_WRITERS:
        return None
    has_no_subject = not by_name[name].subject if name in by_name else name.startswith(MCP)
    if has_no_subject:
        advice = f"Write {rule.tool} for every call, or {rule.tool}(*{pattern.rstrip('*')}*)."
        return Flaw(f"the rule {rule} is matched against arguments in JSON. {advice}", True)
    return None


def _of_unknown_tool(rule: Rule, tools: Mapping[str, Tool]) -> Flaw:
    problem = f"the rule {rule} names no tool."
    if meant := likely_tool(rule.tool, tools):
        return Flaw(f"{problem} Did you mean `{meant}`?", True)
    if shutil.which(rule.tool):
        command = f"{rule.tool} {rule.pattern}".strip(" *")
        return Flaw(f"{problem} For the command, write bash({command} *).", True)
    advice = f"Correct it, or write {rule.tool}* for a tool that is not always there."
    return Flaw(f"{problem} {advice}", False)
