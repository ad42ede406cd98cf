"""Unified diffs with line numbers and syntax colour, and with the changed words marked."""

import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from itertools import accumulate, groupby, islice
from typing import NamedTuple

from oven.diff_rows import diff_rows
from oven_tui.inert import inert
from oven_tui.ui.render import theme
from oven_tui.ui.render.code import Highlighter, language_of
from oven_tui.ui.render.text import Line, cut_at_spaces, marked, restyled

MAX_COMPARED_CHARS = 500
MIN_LIKENESS = 0.5  # below it, a line was replaced rather than changed
_STYLES = {"+": theme.GOOD, "-": theme.BAD}
_TINTS = {"+": theme.ADDED, "-": theme.REMOVED}
_WORD_TINTS = {"+": theme.ADDED_WORDS, "-": theme.REMOVED_WORDS}
MAX_HIGHLIGHTED_ROWS = 500


class _Row(NamedTuple):
    number: int  # 0 for what stands between the lines of a file
    sign: str
    text: str
    language: str = ""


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
            tint = _TINTS.get(row.sign, "")
            margin = [("", "  "), (theme.QUIET, f"{row.number or '':>{digits}} ")]
            margin.append((_STYLES.get(row.sign, ""), f"{row.sign} "))
            for piece in cut_at_spaces(spans, max(width - digits - 5, 10)):
                lines.append(restyled(margin + piece, tint))
                margin = [("", " " * (digits + 5))]
        return lines

    def _marked(self, show: Callable[[str], str]) -> Iterator[tuple[_Row, Line]]:
        colours = _Colours()
        for _, run in groupby(self._rows, lambda row: row.sign in _STYLES):
            rows = list(run)
            old, new = ([row for row in rows if row.sign == sign] for sign in "-+")
            partners = dict(zip(old, new, strict=False)) | dict(zip(new, old, strict=False))
            for row in rows:
                text = show(row.text)
                changes = _changed_places(text, show(partners.get(row, row).text))
                yield row, marked(colours.line(row, text), changes, _WORD_TINTS.get(row.sign, ""))


class _Colours:
    """Each side of a hunk is read by itself, so a string that one opens leaves the other alone."""

    def __init__(self) -> None:
        self._sides: dict[str, Highlighter] = {}
        self._rows = 0

    def line(self, row: _Row, text: str) -> Line:
        self._rows += 1
        if not row.number:
            self._sides = {}
            return [(theme.QUIET, text)]
        if self._rows > MAX_HIGHLIGHTED_ROWS:
            return [("", text)]
        self._sides = self._sides or {sign: Highlighter(row.language) for sign in "-+"}
        lines = [side.line(text) for sign, side in self._sides.items() if row.sign in (sign, " ")]
        # Last, so that without tints a removed line is all red.
        return [
            (f"{style} {theme.REMOVED}" if row.sign == "-" else style, piece)
            for style, piece in lines[-1]
        ]


def _parse(unified: str) -> Iterator[_Row]:
    """A lone file is named by the call or the request, and a first hunk needs no divider."""
    rows = list(diff_rows(unified))
    previous, names_files = "", sum(row.kind == "file" for row in rows) > 1
    language = ""
    for kind, text, old, new in rows:
        if kind == "file":
            language = language_of(text)
        if kind in ("+", "-", " "):
            yield _Row(old if kind == "-" else new, kind, text.removesuffix("\r"), language)
        elif kind == "hunk" and previous not in ("", "file"):
            yield _Row(0, " ", "⋮")
        elif kind == "file" and names_files:
            yield _Row(0, " ", text.removeprefix("b/"))
        elif kind == "other":
            yield _Row(0, " ", text)
        previous = kind


def _changed_places(text: str, other: str) -> set[int]:
    if text == other or max(len(text), len(other)) > MAX_COMPARED_CHARS:
        return set()
    words, other_words = (re.findall(r"\w+|\s+|.", line) for line in (text, other))
    matcher = SequenceMatcher(None, words, other_words, autojunk=False)
    if matcher.ratio() < MIN_LIKENESS:
        return set()
    starts = [0, *accumulate(map(len, words))]
    changes = (change for change in matcher.get_opcodes() if change[0] != "equal")
    return {place for _, start, end, _, _ in changes for place in range(starts[start], starts[end])}
