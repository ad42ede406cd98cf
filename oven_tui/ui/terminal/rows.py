"""Styled lines as rows that are ready to be sent to the terminal."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from prompt_toolkit.layout.screen import Char
from prompt_toolkit.output import ColorDepth
from prompt_toolkit.styles import BaseStyle

from oven_tui.ui.render.text import Line, cut, width_of
from oven_tui.ui.terminal.output import FrameOutput

_PLAIN = "\x1b[0m"
# Lines should be inert already. A control character that is left shows as in the field, as ^[.
_SPELLINGS = {ord(key): shown for key, shown in Char.display_mappings.items() if key != "\t"}


class Row(NamedTuple):
    text: str  # with the codes of its styles
    width: int


class Rows:
    """Keeps the rows of one frame for the next, which has mostly the same lines."""

    def __init__(self, output: FrameOutput, style: BaseStyle, depth: ColorDepth) -> None:
        self._attributes = attributes = cache(style.get_attrs_for_style_str)
        self._code = cache(lambda name: output.code_of(attributes(name), depth))
        self._earlier: dict[object, list[Row]] = {}
        self._latest = self._earlier.copy()

    def begin_frame(self) -> None:
        self._earlier, self._latest = self._latest, {}

    def of(self, lines: Sequence[Line], width: int) -> list[Row]:
        rows = []
        for line in lines:
            key = (width, *line)
            self._latest[key] = made = self._earlier.get(key) or self._make(line, width)
            rows += made
        return rows

    def _make(self, line: Line, width: int) -> list[Row]:
        spelled = [(style, _spelled(text)) for style, text in line]
        return [self._encode(self._trimmed(row)) for row in cut(spelled, width)]

    def _trimmed(self, row: Line) -> Line:
        """Without blanks at its end, which would be copied and rewrapped."""
        while row:
            style, text = row.pop()
            look = self._attributes(style)
            shows_spaces = look.bgcolor or look.reverse or look.underline or look.strike
            if kept := text if shows_spaces else text.rstrip(" "):
                return [*row, (style, kept)]
        return row

    def _encode(self, row: Line) -> Row:
        pieces, current = [], _PLAIN
        for style, text in [*row, ("", "")]:
            if (code := self._code(style)) != current:
                pieces.append(current := code)
            pieces.append(text)
        return Row("".join(pieces), width_of(row))


def _spelled(text: str) -> str:
    return text if text.isprintable() else text.translate(_SPELLINGS)
