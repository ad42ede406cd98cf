"""The kinds of subagent: three built in, and the user's own from `agents/*.md`."""

import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from oven.lazy import lazy_from
from oven.wording import slip_of
from oven_app import ExtensionApi
from oven_app.config.borrowed import BorrowedRole
from oven_app.project.documents import (
    BadDocument,
    Document,
    markdown_files,
    read_document,
    read_each,
)
from oven_app.safety.rules import PREFIX_MARK, MalformedRule, Rule, parse_rules
from oven_app.safety.tool_names import covers

if TYPE_CHECKING:
    from oven_app.safety import programs
else:
    [programs] = lazy_from("oven_app.safety", "programs")

DEFAULT_STEPS = 60
# By each spelling, without `_` and in lower case.
_FIELDS = {
    "name": "name",
    "description": "description",
    "model": "model",
    "tools": "tools",
    "allowedtools": "tools",
    "disallowedtools": "disallowed_tools",
    "maxsteps": "max_steps",
    "maxturns": "max_steps",
    "readonly": "read_only",
    "mode": "mode",
    "permissionmode": "mode",
}
# Other agents' fields that restrict nothing.
_HARMLESS = ("color", "skills", "effort", "memory", "background", "mcpservers", "temperature")
_MAY_RESTRICT = (
    r"tool|allow|den[yi]|block|permi|sandbox|isolat|hook|disab|enab|max|budget|limit|timeout"
)
# A subagent never has more rights than its parent, so these ask for nothing that it lacks.
_WIDE_MODES = ("", "agent", "auto", "default", "acceptedits", "dontask", "bypasspermissions")
_READ_ONLY_MODES = ("ask", "plan")
_TOOL = r"[^,\s(]+(?:\([^)]*\))?"


class Role(NamedTuple):
    name: str
    description: str
    instructions: str
    read_only: bool = False
    tools: tuple[str, ...] | None = None  # None for all that the parent has
    model: str = ""
    max_steps: int = DEFAULT_STEPS
    disallowed_tools: tuple[str, ...] = ()
    model_is_a_wish: bool = False  # if it cannot be served, the parent's stands in
    commands: tuple[Rule, ...] = ()  # if any, `bash` runs only these and what only reads

    def may_run(self, command: str) -> bool:
        return not self.commands or programs.command_only_reads(command, but_for=self.commands)

    def may_use(self, tool: str) -> bool:
        if any(covers(name, tool, restricts=True) for name in self.disallowed_tools):
            return False
        return self.tools is None or any(covers(name, tool, restricts=False) for name in self.tools)


BUILT_IN = [
    Role("general", "does a task", "Do the task completely, and check your work."),
    Role(
        "explore",
        "finds things out, read-only",
        "Answer the question from the code. Search widely, then read only what matters.",
        read_only=True,
    ),
    Role(
        "review",
        "looks for faults, read-only",
        "Review the code with fresh eyes. Report only faults that you confirmed, the worst first.",
        read_only=True,
    ),
]


async def load_roles(api: ExtensionApi) -> dict[str, Role]:
    """A project's roles choose a model and tools, so they need its trust."""
    config = api.config
    folders = [(config.home_host, config.home / "agents")]
    if config.project_is_trusted:
        folders.append((api.host, config.workspace / ".oven/agents"))
    roles = {role.name: role for role in BUILT_IN}

    def add(document: Document, *, is_borrowed: bool = False) -> None:
        name = (document.line("name") or document.path.stem).lower()
        roles.pop(name, None)
        try:
            role = _role(name, _with_own_fields(document, api.warn), api.warn)
            roles[name] = role._replace(model_is_a_wish=is_borrowed)
        except BadDocument as error:
            api.warn(str(error))

    for borrowed in config.borrowed(BorrowedRole):
        add(Document(*borrowed), is_borrowed=True)
    for host, folder in folders:
        paths = await markdown_files(host, folder)
        documents = await read_each(paths, partial(read_document, host), api.warn)
        # A wider role must not stand in for one that is unreadable or refused.
        for path in set(paths) - {document.path for document in documents}:
            roles.pop(path.stem.lower(), None)
        for document in documents:
            add(document)
    return roles


def _with_own_fields(document: Document, warn: Callable[[str], None]) -> Document:
    fields: dict[str, Any] = {}
    for key, value in document.fields.items():
        plain = key.replace("_", "")
        if field := _FIELDS.get(plain):
            if field in fields:
                raise BadDocument(document.path, f"`{key}` sets `{field}` again. Keep one of them")
            fields[field] = value
        elif meant := slip_of(plain, _FIELDS.keys() - {"name", "description"}):
            raise BadDocument(document.path, f"`{key}` is not a field. Write `{_FIELDS[meant]}`")
        elif re.search(_MAY_RESTRICT, plain):
            known = ", ".join(dict.fromkeys(_FIELDS.values()))
            raise BadDocument(document.path, f"oven cannot keep `{key}`. A role has only {known}")
        elif plain not in _HARMLESS:
            warn(f"In {document.path}: `{key}` is not a field of a role, and is ignored.")
    return document._replace(fields=fields)


def _role(name: str, document: Document, warn: Callable[[str], None]) -> Role:
    steps = document.line("max_steps") or str(DEFAULT_STEPS)
    if not re.fullmatch(r"[1-9][0-9]{0,5}", steps):
        raise BadDocument(document.path, f"`max_steps` must be a number above 0, not {steps!r}")
    model = document.line("model")
    refused = re.findall(_TOOL, document.line("disallowed_tools"))
    if ":" in "".join(each.partition("(")[0] for each in refused):
        raise BadDocument(document.path, "`disallowed_tools` must be a list of tools' names")
    tools, read_only = re.findall(_TOOL, document.line("tools")), _is_read_only(document)
    commands = []
    for narrowed in [each for each in tools if "(" in each]:
        if rule := _command_rule(narrowed):
            commands.append(rule)
        elif not covers(narrowed.partition("(")[0], "task", restricts=True):  # no role has that
            warn(f"In {document.path}: only `bash` can be narrowed, so the role lacks {narrowed}.")
    if any(covers(each, "bash", restricts=False) for each in tools):
        commands = []
    instructions = document.body
    if commands:
        tools.append("bash")
        listed = ", ".join(f"`{rule.pattern}`" for rule in commands)
        instructions += f"\n\nbash runs only {listed}, and plain commands that only read."
    return Role(
        name=name,
        description=document.line("description", required=True),
        instructions=instructions,
        read_only=read_only,
        tools=tuple([*tools, "report"] if read_only else tools)
        if "tools" in document.fields
        else None,
        model="" if model.lower() == "inherit" else model,
        max_steps=int(steps),
        disallowed_tools=tuple(each.partition("(")[0] for each in refused),
        commands=tuple(commands),
    )


def _command_rule(text: str) -> Rule | None:
    try:
        [rule] = parse_rules(text)
    except (MalformedRule, ValueError):
        return None
    pattern = re.sub(f"{re.escape(PREFIX_MARK)}$", " *", rule.pattern) or "*"
    return Rule("bash", pattern) if rule.tool.lower() == "bash" else None


def _is_read_only(document: Document) -> bool:
    read_only = document.line("read_only").lower() or "false"
    if read_only not in ("true", "false"):
        raise BadDocument(document.path, f"`read_only` must be true or false, not {read_only!r}")
    mode = document.line("mode").lower()
    if mode not in (*_READ_ONLY_MODES, *_WIDE_MODES, "subagent"):
        raise BadDocument(document.path, f"oven cannot keep the mode {mode!r}. Use `read_only`")
    return read_only == "true" or mode in _READ_ONLY_MODES
