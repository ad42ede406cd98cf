"""The kinds of subagent: three built in, and the user's own from `agents/*.md`."""

import re
from typing import NamedTuple

from oven_app import ExtensionApi
from oven_app.project.documents import BadDocument, Document, read_folder

DEFAULT_STEPS = 60
# Role files written for other agents name the same tools differently.
_TOOL_ALIASES = {
    "read": "file_read",
    "write": "file_write",
    "edit": "file_edit",
    "webfetch": "web_fetch",
}


class Role(NamedTuple):
    name: str
    description: str
    instructions: str
    read_only: bool = False
    tools: frozenset[str] | None = None  # in lower case; None for all that the parent has
    model: str = ""
    max_steps: int = DEFAULT_STEPS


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
    roles = BUILT_IN + await read_folder(config.home_host, config.home / "agents", _role, api.warn)
    if config.project_is_trusted:
        roles += await read_folder(api.host, config.workspace / ".oven/agents", _role, api.warn)
    return {role.name: role for role in roles}


def _role(document: Document) -> Role:
    steps = document.line("max_steps") or str(DEFAULT_STEPS)
    if not re.fullmatch(r"[1-9][0-9]{0,5}", steps):
        raise BadDocument(document.path, f"`max_steps` must be a number above 0, not {steps!r}")
    read_only = document.line("read_only").lower() or "false"
    if read_only not in ("true", "false"):
        raise BadDocument(document.path, f"`read_only` must be true or false, not {read_only!r}")
    names = re.findall(r"[^,\s]+", document.line("tools").lower())
    if read_only == "true":
        names.append("report")
    tools = frozenset(_TOOL_ALIASES.get(name, name) for name in names)
    model = document.line("model")
    return Role(
        name=(document.line("name") or document.path.stem).lower(),
        description=document.line("description", required=True),
        instructions=document.body,
        read_only=read_only == "true",
        tools=tools if "tools" in document.fields else None,
        model="" if model.lower() == "inherit" else model,
        max_steps=int(steps),
    )
