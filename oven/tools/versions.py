"""Which version of a file the model has seen.

The record is in the results of the file tools. So it is each agent's own, survives a restart,
and goes away when undo or compaction takes the file's text out of the conversation.
"""

from collections.abc import Iterator
from hashlib import sha256
from typing import Any

from oven.errors import ToolError
from oven.messages import ToolResult
from oven.tooling import ToolContext


def version(context: ToolContext, data: bytes, edited_from: bytes | None = None) -> dict[str, Any]:
    """The `details` of a result that read, wrote or edited the call's file."""
    details = {"path": context.path, "digest": _digest(data)}
    return details if edited_from is None else details | {"edited_from": _digest(edited_from)}


def require_seen(context: ToolContext, data: bytes) -> None:
    """Passes if `data` is what the model last read or wrote, with its own edits since."""
    expected = _digest(data)
    for details in _latest_first(context):
        if details.get("path") != context.path or "digest" not in details:
            continue
        if details["digest"] != expected:
            raise ToolError("The file has changed since you read it. Read it again, then write.")
        if "edited_from" not in details:
            return
        expected = details["edited_from"]
    raise ToolError("The file exists and you have not read it. Use file_read first.")


def _latest_first(context: ToolContext) -> Iterator[dict[str, Any]]:
    for message in reversed(context.agent.history.messages):
        if isinstance(message, ToolResult):
            yield message.details
            parts = message.details.get("parts")
            if isinstance(parts, list):  # any tool may use the name
                yield from (part for part in parts if isinstance(part, dict))


def _digest(data: bytes) -> str:
    return sha256(data).hexdigest()[:16]
