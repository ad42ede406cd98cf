"""Unified diffs with line numbers, and with the changed words marked."""

import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from itertools import groupby, islice
from typing import NamedTuple

from oven.diff_rows import diff_rows
from oven_tui.inert import inert
from oven_tui.ui.render import theme
from oven_tui.ui.render.text import Line, cut

MAX_COMPARED_CHARS = 500
MIN_LIKENESS = 0.5  # below it, a line was replaced rather than changed
_STYLES = {"+": theme.GOOD, "-": theme.BAD}


class _Row(NamedTuple):
    number: int  # 0 for what stands between the lines of a file
    sign: str
    text: str


class Diff:
    def __init__(self, unified: str) -> None:
        self._rows = list(_parse(unified))

    def __len__(self) -> int:
        return len(self._rows)

    def totals(self) -> Line:
        signs = [row.sign for row in self._rows]
        return [(style, f" {sign}{signs.count(sign)}") for sign, style in _STYLES.items()]

    def lines(
        self, width: int, limit: int | None = None, show: Callable[[str], str] = inert
    ) -> list[Line]:
        """`show` makes the text of a line harmless."""
        digits = len(str(max((row.number for row in self._rows), default=0)))
        lines = []
        for row, spans in islice(self._marked(show), limit):
            margin = [(theme.QUIET, f"  {row.number or '':>{digits}} ")]
            margin.append((_STYLES.get(row.sign, ""), f"{row.sign} "))
            for piece in cut(spans, max(width - digits - 5, 10)):
                lines.append(margin + piece)
                margin = [("", " " * (digits + 5))]
        return lines

    def _marked(self, show: Callable[[str], str]) -> Iterator[tuple[_Row, Line]]:
        for _, run in groupby(self._rows, lambda row: row.sign in _STYLES):
            rows = list(run)
            old, new = ([row for row in rows if row.sign == sign] for sign in "-+")
            partners = dict(zip(old, new, strict=False)) | dict(zip(new, old, strict=False))
            for row in rows:
                style = _STYLES.get(row.sign, "" if row.number else theme.QUIET)
                partner = partners.get(row, row)
                yield row, _mark_changes(show(row.text), show(partner.text), style)


def _parse(unified: str) -> Iterator[_Row]:
    """A lone file is named by the call or the request, and a first hunk needs no divider."""
    rows = list(diff_rows(unified))
    previous, names_files = "", sum(row.kind == "file" for row in rows) > 1
    for kind, text, old, new in rows:
        if kind in ("+", "-", " "):
            yield _Row(old if kind == "-" else new, kind, text.removesuffix("\r"))
        elif kind == "hunk" and previous not in ("", "file"):
            yield _Row(0, " ", "⋮")
        elif kind == "file" and names_files:
            yield _Row(0, " ", text.removeprefix("b/"))
        elif kind == "other":
            yield _Row(0, " ", text)
        previous = kind


def _mark_changes(text: str, other: str, style: str) -> Line:
    if text == other or max(len(text), len(other)) > MAX_COMPARED_CHARS:
        return [(style, text)]
    words, other_words = (re.findall(r"\w+|\s+|.", line) for line in (text, other))
    matcher = SequenceMatcher(None, words, other_words, autojunk=False)
    if matcher.ratio() < MIN_LIKENESS:
        return [(style, text)]
    return [
        (style if kind == "equal" else f"{style} {theme.CHANGED_WORDS}", "".join(words[start:end]))
        for kind, start, end, _, _ in matcher.get_opcodes()
    ]
