"""Putting the live area on the screen. prompt_toolkit would compare it cell by cell."""

from typing import Any

from prompt_toolkit.application import Application
from prompt_toolkit.data_structures import Point
from prompt_toolkit.layout import Layout
from prompt_toolkit.renderer import Renderer

from oven_tui.ui.terminal.rows import Row

_ERASE_REST = "\x1b[K"


class Painter(Renderer):
    """Sends the rows of `frame` that differ from those on the screen."""

    frame: tuple[list[Row], Point]  # with the cursor's place

    def reset(self, _scroll: bool = False, leave_alternate_screen: bool = True) -> None:
        """As another program gets the screen, or gives it back."""
        super().reset(_scroll, leave_alternate_screen)
        self._drawn: list[Row] | None = None

    def render(self, app: Application[Any], layout: Layout, is_done: bool = False) -> None:
        output, (rows, cursor) = self.output, self.frame
        self._set_modes(app)
        if self._drawn is None or len(rows) < len(self._drawn):
            self.wipe()
        drawn = self._drawn or []
        output.hide_cursor()
        output.disable_autowrap()
        for y, row in enumerate(rows):
            if y >= len(drawn):
                self._write(y, row.text)
            elif row.width < drawn[y].width:  # else a terminal would rewrap it by its old length
                self._write(y, _ERASE_REST + row.text)
            elif row != drawn[y]:
                self._write(y, row.text + _ERASE_REST)
        self._write(cursor.y, "")
        output.cursor_forward(cursor.x)
        output.enable_autowrap()
        output.show_cursor()
        self._drawn, self._cursor_pos = rows, cursor

    def wipe(self) -> None:
        """Leaves the cursor where the live area began."""
        self.output.hide_cursor()
        self._write(0, "")
        self.output.erase_down()
        self._drawn = []

    def allow_for_rewrapping(self, columns: int) -> None:
        """The terminal has broken the rows that no longer fit, which moves the cursor down."""
        x, y = self._cursor_pos
        gained = sum(max(row.width - 1, 0) // columns for row in (self._drawn or [])[:y])
        self._cursor_pos = Point(x % columns, y + gained + x // columns)

    def _write(self, y: int, text: str) -> None:
        """From the start of a row. Only a line break makes room at the bottom of the screen."""
        down = y - self._cursor_pos.y
        self.output.cursor_up(max(-down, 0))
        self.output.write_raw(("\r\n" * down or "\r") + text)
        self._cursor_pos = Point(0, y)

    def _set_modes(self, app: Application[Any]) -> None:
        if not self._bracketed_paste_enabled:
            self._bracketed_paste_enabled = True
            self.output.enable_bracketed_paste()
            self.output.reset_cursor_key_mode()
        if (shape := app.cursor.get_cursor_shape(app)) != self._last_cursor_shape:
            self._last_cursor_shape = shape
            self.output.set_cursor_shape(shape)
