"""Text and diffs, in the shapes that an editor shows. It reads unfenced text as Markdown."""

import posixpath
import re

from oven.wording import fenced
from oven_app.commands import Reply
from oven_app.serve.acp.jsonrpc import Json

_HUNK_HEAD = re.compile(r"^@@ -(\d+)\S* \+(\d+).*\n", re.MULTILINE)


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def markdown_content(text: str) -> Json:
    return {"type": "content", "content": text_block(text)}


def reply_markdown(reply: Reply) -> str:
    text = fenced(reply.text) if "\n" in reply.text and not reply.markdown else reply.text
    choices = "\n".join(f"{c.value}  {c.label}  {c.description}".rstrip() for c in reply.choices)
    blocks = [text, *(fenced(each) for each in (choices, reply.draft) if each)]
    return "\n\n".join(filter(None, blocks))


def diff_fields(diff: str, workspace: str) -> Json:
    """A call's `content` and `locations`, with one of each for each hunk of a unified diff."""
    head, *hunks = _HUNK_HEAD.split(diff)
    if not (name := re.search(r"^\+\+\+ (?:b/)?(.*)", head, re.MULTILINE)):
        return {"content": [markdown_content(fenced(diff))]}
    path = posixpath.join(workspace, name[1])
    content, locations = [], []
    for old_start, new_start, body in zip(hunks[::3], hunks[1::3], hunks[2::3], strict=True):
        old = None if old_start == "0" else _side(body, "-")
        content.append({"type": "diff", "path": path, "oldText": old, "newText": _side(body, "+")})
        locations.append({"path": path, "line": int(new_start)})
    return {"content": content, "locations": locations}


def _side(hunk: str, sign: str) -> str:
    rows = hunk.replace("\n\\ No newline at end of file", "\0").split("\n")
    return "".join(f"{row[1:]}\n" for row in rows if row[:1] in (" ", sign)).replace("\0\n", "")
