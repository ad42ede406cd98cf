"""What a rule means, also as other agents spell it.

Where a spelling has two meanings, a deny or ask rule gets both, and an allow rule the narrower.
"""

import re

from oven_app.safety.rules import FILE_READERS, FILE_WRITERS, PREFIX_MARK, ROLE_MARK, Rule
from oven_app.safety.tool_names import MCP, in_ovens_words

_CHOICE = re.compile(r"\{([^{}]*,[^{}]*)\}")
_MAX_CHOICES = 3  # in one path, as they multiply


def meanings(rule: Rule, *, restricts: bool) -> list[Rule]:
    """Rules in oven's own words that do together what this one asks for."""
    # In lower case, `write` is more likely an extension's tool than Claude Code's `Write`.
    is_foreign = rule.tool[0].isupper() or rule.tool.startswith(MCP)
    tool = in_ovens_words(rule.tool, restricts=restricts) if is_foreign else rule.tool
    meant = Rule(tool, rule.pattern)
    if tool == "bash":
        return _for_commands(meant, restricts, is_foreign)
    if tool == "web_fetch":
        return [Rule(tool, rule.pattern.removeprefix("domain:"))]
    if tool == "task" and is_foreign and rule.pattern:
        return [Rule(tool, ROLE_MARK + rule.pattern.lower().replace("general-purpose", "general"))]
    if tool not in FILE_READERS + FILE_WRITERS:
        return [rule] if tool == rule.tool.lower() else [meant, rule]
    if not rule.pattern:
        tools = FILE_WRITERS if rule.tool == "Edit" else (tool,)
        return [*map(Rule, tools), *([rule] if is_foreign else [])]
    if rule.tool == "Write" and not restricts:
        return []  # Claude Code gives nothing for it
    paths = _foreign_paths(rule.pattern, restricts) if is_foreign else [rule.pattern]
    if restricts:
        paths += [each for path in paths for each in _as_a_shell_reads(path)]
    return [Rule(tool, path) for path in dict.fromkeys(paths)]


def _for_commands(rule: Rule, restricts: bool, is_foreign: bool) -> list[Rule]:
    """`bash(npm run test:*)` also has a meaning in oven's words: it covers `test:unit`."""
    if not rule.pattern.endswith(PREFIX_MARK):
        return [rule]
    prefix = Rule("bash", f"{rule.pattern.removesuffix(PREFIX_MARK)} *", lifts_sandbox=False)
    return [prefix, rule] if restricts else [prefix] if is_foreign else [rule]


def _foreign_paths(path: str, restricts: bool) -> list[str]:
    """For Claude Code, `//x` is absolute and `/x` lies in the project."""
    if path.startswith("//"):
        return [path[1:]]
    if path.startswith("/"):
        return [f".{path}", path] if restricts else [f".{path}"]
    return [path]


def _as_a_shell_reads(path: str) -> list[str]:
    paths = [re.sub(r"^\$(HOME|\{HOME\})(?=/|$)", "~", path.strip("'\"")) or path]
    for choice in list(_CHOICE.finditer(path))[:_MAX_CHOICES]:
        paths = [each.replace(choice[0], one, 1) for each in paths for one in choice[1].split(",")]
    return list(filter(None, paths))
