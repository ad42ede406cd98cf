"""oven's calls in the words that hooks expect."""

import posixpath
import re
from typing import Any

from oven import ToolCall, ToolContext, ToolResult
from oven_app.compat.places import Values
from oven_app.safety.parts import take_apart
from oven_app.safety.paths import resolve_pattern
from oven_app.safety.rules import Rule, matches

# Their name for each of oven's tools, and for those of its arguments that differ.
_TOOLS: dict[str, tuple[str, dict[str, str]]] = {
    "bash": ("Bash", {"background": "run_in_background"}),
    "file_read": ("Read", {"path": "file_path"}),
    "file_write": ("Write", {"path": "file_path"}),
    "file_edit": ("Edit", {"path": "file_path"}),
    "glob": ("Glob", {}),
    "grep": ("Grep", {}),
    "web_fetch": ("WebFetch", {}),
    "web_search": ("WebSearch", {}),
    "task": ("Agent", {"role": "subagent_type", "background": "run_in_background"}),
    "skill_read": ("Skill", {"name": "skill"}),
    "todo_write": ("TodoWrite", {}),
    "plan_submit": ("ExitPlanMode", {}),
}
_ALSO = {"Agent": ("Task",), "Edit": ("MultiEdit",)}
_CHANGES = ("Write", "Edit")


def _tool(name: str) -> tuple[str, dict[str, str]]:
    return _TOOLS.get("file_edit" if name == "apply_patch" else name, (name, {}))


def in_their_words(call: ToolCall) -> tuple[str, Values]:
    name, keys = _tool(call.name)
    return name, {keys.get(key, key): value for key, value in call.arguments.items()}


def names_of(context: ToolContext, *, for_codex: bool) -> tuple[str, ...]:
    """The tool's name, and then the others that a matcher may use."""
    name = _tool(context.tool.name)[0]
    if for_codex and name in _CHANGES:
        return ("apply_patch", *_CHANGES)
    return (name, *_ALSO.get(name, ()))


def facts_of(context: ToolContext, *, for_codex: bool) -> Values:
    name, keys = _tool(context.tool.name)
    given = in_their_words(context.call)[1]
    if context.path and context.tool.path:
        given[keys.get(context.tool.path, context.tool.path)] = context.path
    if name == "Bash" and isinstance(seconds := given.get("timeout"), int | float):
        given["timeout"] = round(seconds * 1_000)
    if for_codex and name in _CHANGES:
        given = {"command": _as_patch(context, name, given)}
    name = names_of(context, for_codex=for_codex)[0]
    return {"tool_name": name, "tool_input": given, "tool_use_id": context.call.id}


def _as_patch(context: ToolContext, name: str, given: Values) -> str:
    if context.part_of and context.part_of.name == "apply_patch":
        return str(context.part_of.arguments.get("input"))
    signs = {"old_string": "-", "new_string": "+", "content": "+"}
    rows = (sign + row for key, sign in signs.items() for row in given.get(key, "").splitlines())
    path = posixpath.relpath(given["file_path"], context.agent.workspace)
    head = f"Add File: {path}" if name == "Write" else f"Update File: {path}\n@@"
    return "\n".join(["*** Begin Patch", f"*** {head}", *rows, "*** End Patch"])


def response_of(context: ToolContext, result: ToolResult, *, for_codex: bool) -> Any:
    name = _tool(context.tool.name)[0]
    if name == "Bash" and not for_codex:
        return {"stdout": result.text, "stderr": "", "interrupted": False}
    if name in _CHANGES and not for_codex:
        return {"filePath": context.path, "success": not result.is_error}
    return result.text


def changes_in(context: ToolContext, updated: Values) -> Values:
    """What a hook's `updatedInput` alters, in oven's words."""
    ours = {theirs: key for key, theirs in _tool(context.tool.name)[1].items()}
    before = facts_of(context, for_codex=False)["tool_input"]
    changes = {
        ours.get(key, key): value for key, value in updated.items() if before.get(key) != value
    }
    if context.tool.name == "bash":
        changes.pop("description", None)
        if isinstance(changes.get("timeout"), int | float):
            changes["timeout"] /= 1_000
    return changes


async def fits(context: ToolContext, condition: str) -> bool:
    """Whether a call fits a hook's `if`. In doubt it does."""
    if not (match := re.fullmatch(r"([\w-]+)(?:\((.+)\))?", condition.strip())):
        return True
    name, pattern = match[1], match[2]
    names = names_of(context, for_codex=False)
    if name not in names and not (name == "Edit" and "Write" in names):
        return False
    if pattern and name == "Bash":
        script, parts = take_apart(context.arguments["command"])
        rule = Rule("bash", re.sub(r":\*$", " *", pattern))
        try:
            return script.is_opaque or any(
                rule.matches_command(words) or rule.may_match_command(words)
                for part in parts
                for words in (part.values, part.canonical)
            )
        except (ValueError, IndexError):
            return True
    if pattern and context.path:
        pattern = re.sub(r"^/(?!/)", "./", pattern).replace("//", "/", 1)
        forms = await resolve_pattern(context.agent.host, context.agent.workspace, pattern)
        return any(form.covers(context.path) for form in forms)
    subject = context.tool.subject_of(context.call)
    return not pattern or matches(subject, f"*{pattern.removeprefix('domain:')}*")
