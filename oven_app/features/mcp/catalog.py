"""What a server offers, in a form that can be remembered and used without the SDK."""

import hashlib
import re
from typing import Any

from oven import jsontext
from oven.frozen import frozen

PREFIX = "mcp__"
MAX_NAME_CHARS = 64  # the least that a provider takes
MAX_SERVER_CHARS = 24


@frozen
class RemoteTool:
    name: str
    description: str
    schema: dict[str, Any]  # as the server wrote it
    declarable: dict[str, Any] | None  # as every provider takes it, if there is such a form
    read_only: bool = False  # the server's word, so it orders calls but allows none


@frozen
class RemotePrompt:
    name: str
    description: str
    arguments: dict[str, bool]  # whether each is required


@frozen
class Catalog:
    tools: tuple[RemoteTool, ...] = ()
    dropped: tuple[str, ...] = ()  # each a tool's name and why it cannot be used
    prompts: tuple[RemotePrompt, ...] = ()
    has_resources: bool = False
    instructions: str = ""


def prefix_of(server: str) -> str:
    """How the aliases of a server's tools begin. No other server's begin so."""
    plain = re.sub(r"[^A-Za-z0-9-]+", "_", server).strip("_")
    return f"{PREFIX}{_fitted(server, plain, MAX_SERVER_CHARS)}__"


def alias_of(server: str, tool: str) -> str:
    """A name that every provider takes. It depends on no other tool, so it never changes."""
    prefix = prefix_of(server)
    return prefix + _fitted(
        tool, re.sub(r"[^A-Za-z0-9_-]", "_", tool), MAX_NAME_CHARS - len(prefix)
    )


def _fitted(name: str, plain: str, room: int) -> str:
    if name == plain and 0 < len(name) <= room:
        return name
    mark = "-" + hashlib.sha256(jsontext.dumps(name)).hexdigest()[:6]
    return plain[: room - len(mark)] + mark
