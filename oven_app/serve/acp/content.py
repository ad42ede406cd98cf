"""Text and diffs, in the shapes that an editor shows. It reads unfenced text as Markdown."""

import posixpath
from itertools import pairwise

from oven.diff_rows import DiffRow, diff_rows
from oven.wording import fenced
from oven_app import Reply
from oven_app.serve.acp.jsonrpc import Json

_SIDES = {"-": ("oldText",), "+": ("newText",), " ": ("oldText", "newText")}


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
    path, content, locations = "", list[Json](), []
    for row, following in pairwise([*diff_rows(diff), DiffRow("other", "")]):
        if row.kind == "file":
            path = posixpath.join(workspace, row.text.removeprefix("b/"))
            if following.text.startswith("\\ "):  # it was moved or deleted
                content.append(markdown_content(fenced(f"{path}: {following.text[2:]}")))
        elif row.kind == "hunk" and path:
            old = "" if row.old else None
            content.append({"type": "diff", "path": path, "oldText": old, "newText": ""})
            locations.append({"path": path, "line": row.new})
        for side in _SIDES.get(row.kind, ()) if content else ():
            end = "" if following.text == "\\ No newline at end of file" else "\n"
            content[-1][side] = (content[-1][side] or "") + row.text + end
    if not path:
        return {"content": [markdown_content(fenced(diff))]}
    return {"content": content, "locations": locations}
