"""A patch as calls of `file_write` and `file_edit`, the form in which guards and hooks know it.

Arguments that those tools do not have say the rest.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from attrs import Factory, define, evolve

from oven import Tool, ToolContext, ToolResult
from oven.errors import ToolError
from oven.tools.files import file_edit, file_write

Part = tuple[Tool, dict[str, Any]]

_BEGIN, _END, _AT_END = "*** Begin Patch", "*** End Patch", "*** End of File"
_HEADER = re.compile(r"\*\*\* (Add|Delete|Update) File: *(\S.*)")
_MOVE = re.compile(r"\*\*\* Move to: *(\S.*)")
_LINE_NUMBERS = re.compile(r"^ *-\d+(,\d+)? \+\d+(,\d+)? *(@@)?|@@ *$")


async def _never_alone(_: ToolContext) -> ToolResult:
    raise ToolError("A part of a patch runs only with the rest of it.")


_EDIT = evolve(file_edit, parse=dict)
# Its own `run` tells undo that it is not the built-in tool, which changes files only by writing.
_WRITE = evolve(file_write, parse=dict, run=_never_alone)


@define
class _Hunk:
    below: list[str] = Factory(list)  # lines to find first, one after the other
    rows: list[str] = Factory(list)
    at_end: bool = False

    def without(self, sign: str) -> str:
        return "".join(f"{row[1:]}\n" for row in self.rows if row[:1] != sign)


def split_patch(patch: str) -> list[Part]:
    parts: list[Part] = []
    for verb, path, rows in _sections(patch):
        if verb == "Update":
            parts += _update(path, rows)
        elif verb == "Add":
            if stray := [row for row in rows if row[:1] not in ("+", "")]:
                raise _malformed(f"each line of the new file {path} must start with +", stray[0])
            parts.append((_WRITE, {"path": path, "content": _Hunk(rows=rows).without("-")}))
        elif stray := [row for row in rows if row[:1] != "-"]:
            raise _malformed(f"nothing may follow the deletion of {path}", stray[0])
        else:
            parts.append((_WRITE, {"path": path, "content": "", "delete": True}))
    if not parts:
        raise ToolError("The patch changes nothing. Mark lines with - or +.")
    return parts


def _sections(patch: str) -> list[tuple[str, str, list[str]]]:
    """A fence or a here-document around the patch is passed over."""
    lines = patch.strip().replace("\r\n", "\n").split("\n")
    marks = [line.rstrip() for line in lines]
    if _BEGIN not in marks:
        raise _malformed(f"it must start with the line `{_BEGIN}`", lines[0])
    sections: list[tuple[str, str, list[str]]] = []
    rows: list[str] | None = None
    is_open = False
    for line, mark in zip(lines, marks, strict=True):
        if mark in (_BEGIN, _END):
            is_open, rows = mark == _BEGIN, None
        elif not is_open:
            if mark.startswith(("*** ", "@@", "+", "-")):
                raise _malformed(f"a change stands outside `{_BEGIN}` and `{_END}`", line)
        elif header := _HEADER.fullmatch(mark):
            sections.append((header[1], header[2], rows := []))
        elif rows is not None:
            rows.append(line)
        elif mark:
            raise _malformed(
                "`*** Add File: `, `Update File` or `Delete File` must come first", line
            )
    if is_open:
        raise ToolError(f"Not run: without the line `{_END}`, the patch may be cut short.")
    return [(verb, path, _without_last_blanks(rows)) for verb, path, rows in sections]


def _without_last_blanks(rows: list[str]) -> list[str]:
    """An empty row within a hunk is a blank line that lacks its space. At the end it is a gap."""
    while rows and not rows[-1]:
        rows.pop()
    return rows


def _update(path: str, rows: list[str]) -> Iterator[Part]:
    move = _MOVE.fullmatch(rows[0].rstrip()) if rows else None
    earlier: list[str] = []
    for number, hunk in enumerate(_hunks(path, rows[1:] if move else rows), 1):
        change = {"old_string": hunk.without("+"), "new_string": hunk.without("-")}
        place = {"hunk": number, "below": hunk.below, "at_end": hunk.at_end}
        yield _EDIT, {"path": path, **change, **place, "below_again": hunk.below == earlier}
        earlier = hunk.below
    if move and move[1] != path:
        yield _WRITE, {"path": path, "content": "", "delete": True}
        yield _WRITE, {"path": move[1], "content": "", "moved_from": path}


def _hunks(path: str, rows: list[str]) -> list[_Hunk]:
    hunks = [_Hunk()]
    for row in rows:
        if row.startswith("@@"):
            if _without_last_blanks(hunks[-1].rows):
                hunks.append(_Hunk())
            if line := _LINE_NUMBERS.sub("", row[2:]).strip():
                hunks[-1].below.append(line)
        elif row.rstrip() == _AT_END:
            hunks[-1].at_end = True
        elif row[:1] in ("", " ", "-", "+"):
            hunks[-1].rows.append(row)
        elif not row.startswith("\\ No newline"):
            raise _malformed(f"each line of a hunk of {path} must start with a space, - or +", row)
    # A hunk that changes nothing only says where the next one is.
    for hunk, following in pairwise(hunks):
        if hunk.without("+") == hunk.without("-"):
            lines = filter(None, map(str.strip, hunk.without("+").split("\n")))
            following.below[:0] = [*hunk.below, *lines]
    return [hunk for hunk in hunks if hunk.without("+") != hunk.without("-")]


def _malformed(rule: str, line: str) -> ToolError:
    return ToolError(f"Nothing was changed. In a patch, {rule}. Found: {line[:200]!r}")
