"""Finished output. It is printed once, above the live area, and then is the terminal's."""

from collections.abc import Sequence
from functools import cache
from itertools import groupby
from operator import itemgetter

from prompt_toolkit.application import Application
from prompt_toolkit.styles import Style

from oven_tui.inert import inert
from oven_tui.ui.render.text import Line

_attributes = cache(Style([]).get_attrs_for_style_str)


class Scrollback:
    """A blank line parts blocks, except for those that follow each other in one `group`."""

    def __init__(self, app: Application[int]) -> None:
        self._app = app
        self.waiting: list[Line] = []
        self._last_group: object = None

    def spaced(self, lines: Sequence[Line], group: object = None) -> list[Line]:
        """The lines as they would be printed now, so that live text stays put when it is."""
        joins = group is not None and group == self._last_group
        return list(lines) if joins or not lines else [[], *lines]

    def print(self, lines: Sequence[Line], group: object = None) -> None:
        """A line that is too long is left for the terminal to wrap, so that it copies whole."""
        if lines:
            self.waiting += self.spaced(lines, group)
            self._last_group = group
            self._app.invalidate()

    def write(self) -> None:
        output, depth = self._app.output, self._app.color_depth
        lines, self.waiting = self.waiting, []
        for line in lines:
            current = ""
            for style, spans in groupby(line, itemgetter(0)):
                if style != current:
                    output.set_attributes(_attributes(current := style), depth)
                output.write(inert("".join(text for _, text in spans)))
            output.write_raw("\x1b[0m\r\n" if current else "\r\n")
