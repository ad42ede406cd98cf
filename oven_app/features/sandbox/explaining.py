"""Telling the model when the sandbox is why a command failed."""

import os
import re

from oven import ToolResult
from oven_app.features.sandbox.home import may_be_writable
from oven_app.features.sandbox.plan import MASK_TEXT
from oven_app.safety.files import FileRules
from oven_app.safety.survey import Findings

_EDGE_CHARS = 8_000
_WRITING = re.compile(
    r"read-only file system|erofs|device or resource busy|readonly database|(n't|not) writable"
)
_STASHING = re.compile(r"\bgit stash\b(?! +(list|show))")  # it fails with no message
_READING_KEY = re.compile(r"pem lib|no start line|private key")
RETRY = "If that is the cause, and the command is needed, call again with unsandboxed=true."


def blame_sandbox(
    command: str, result: ToolResult, files: FileRules, findings: Findings, *, is_read_only: bool
) -> str:
    """A note for the result; empty if nothing points to the sandbox."""
    edges = f"{result.text[:_EDGE_CHARS]}\n{result.text[-_EDGE_CHARS:]}"
    output = edges.lower()
    names = sorted({os.path.basename(path) for path in findings.secret})
    # `cp .env copy` succeeds, but copies the mask.
    if named := _mentioned(names, command):
        return f"The sandbox hides {named}, and keeps it read-only. {RETRY}"
    # `npm install | tail` fails with the exit code 0.
    if not (result.is_error or re.search(r"[|;\n]", command)):
        return ""
    if _WRITING.search(output) or _STASHING.search(command):
        if is_read_only:
            return "The sandbox is read-only in this mode, apart from $TMPDIR."
        if not may_be_writable(files):
            return f"The sandbox keeps a home folder read-only. {RETRY}"
        return f"The sandbox lets commands write only in the workspace, and not in .git. {RETRY}"
    if "no new privileges" in output:
        return f"The sandbox lets no command become another user. {RETRY}"
    if not result.is_error:
        return ""
    named = _mentioned(names, edges)
    if named or MASK_TEXT.strip() in edges or (names and _READING_KEY.search(output)):
        return f"The sandbox hides {named or ', '.join(names[:5]) or 'that file'}. {RETRY}"
    if "/tmp/" in command and "no such file" in output:
        return "Sandboxed commands share a /tmp of their own, not the host's."
    return ""


def _mentioned(names: list[str], text: str) -> str:
    found = [n for n in names if re.search(rf"(?<![\w.]){re.escape(n)}(?!\.?\w)", text)]
    return ", ".join(found[:5])
