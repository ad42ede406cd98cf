"""The layout of what is redrawn: lines, then the field with the cursor, then more lines."""

from itertools import groupby

from prompt_toolkit.data_structures import Point
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.layout import Window
from prompt_toolkit.layout.mouse_handlers import MouseHandlers
from prompt_toolkit.layout.screen import Char, Screen, WritePosition

from oven_tui.ui.render import theme
from oven_tui.ui.render.text import Line, restyled
from oven_tui.ui.terminal.field import Field
from oven_tui.ui.terminal.rows import Row, Rows


class LiveArea:
    """prompt_toolkit lays out only the field. That costs more than all the rest, so it is kept."""

    def __init__(self, field: Field) -> None:
        self.input = Window(field.control, wrap_lines=True, get_line_prefix=_marker)
        self.room_above = 0
        self.is_tinted = False
        self._field_lines: list[Line] = []
        self._field_cursor = Point(0, 0)

    def focus(self, field: Field) -> None:
        self.input.content = field.control

    def lay_out_field(self, width: int, height: int) -> None:
        wanted = self.input.preferred_height(width, height).preferred
        screen, place = Screen(), WritePosition(0, 0, width, max(min(wanted, height // 2), 1))
        self.input.write_to_screen(screen, MouseHandlers(), place, "", False, None)
        self._field_cursor = screen.get_cursor_position(self.input)
        rows = (screen.data_buffer[y] for y in range(place.height))
        self._field_lines = [self._line_of(cells, width) for cells in rows]

    def arrange(
        self, rows: Rows, above: list[Line], below: list[Line], width: int, height: int
    ) -> tuple[list[Row], Point]:
        """All rows, and the cursor's place among them.

        What does not fit is dropped from the top, as rows that scroll away cannot be erased.
        """
        rows.begin_frame()
        field = rows.of(self._field_lines, width)
        if not self.is_tinted and below[:1] == [[]]:  # a rule marks the field instead
            below = [[(theme.QUIET, "─" * width)], *below[1:]]
        bottom = rows.of(below, width)[: height - len(field)]
        room = self.room_above = height - len(field) - len(bottom)
        top = rows.of(above[-height:], width)[-room:] if room else []
        x, y = self._field_cursor
        return [*top, *field, *bottom], Point(x, len(top) + y)

    def _line_of(self, cells: dict[int, Char], width: int) -> Line:
        end = min(max(cells, default=-1) + 1, width)
        runs = groupby((cells[x] for x in range(end)), lambda cell: cell.style)
        line = [(style, "".join(cell.char for cell in run)) for style, run in runs]
        return restyled([*line, ("", " " * (width - end))], theme.TYPED) if self.is_tinted else line


def _marker(line: int, wraps: int) -> StyleAndTextTuples:
    return [(theme.MARKER, "  " if line or wraps else theme.PROMPT)]
