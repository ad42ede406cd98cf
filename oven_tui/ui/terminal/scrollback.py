"""Finished output. It is printed once, above the live area, and then is the terminal's."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING

from prompt_toolkit.application import Application
from prompt_toolkit.output import ColorDepth
from prompt_toolkit.styles import Style

from oven_tui.inert import inert
from oven_tui.ui.render import theme
from oven_tui.ui.render.text import Line

if TYPE_CHECKING:
    from oven_tui.ui.terminal.links import Links


class Scrollback:
    """A blank line separates blocks, unless they follow each other in one `group`."""

    def __init__(self, app: Application[int], redraw: Callable[[], None]) -> None:
        self._app, self._redraw = app, redraw
        self.waiting: list[Line] = []
        self.held: list[Line] = []  # shown live, as they may yet be replaced
        self.links: Links | None = None
        self._last_group: object = None
        self._held_margin: list[Line] = []
        self.set_background(None)

    def set_background(self, colour: theme.Colour | None) -> None:
        has_true_colour = self._app.color_depth is ColorDepth.TRUE_COLOR
        self._app.style = style = Style.from_dict(theme.classes(colour, has_true_colour))
        self._attributes = cache(style.get_attrs_for_style_str)

    def spaced(self, lines: Sequence[Line], group: object = None) -> list[Line]:
        """The lines as they would be printed now, so that live text stays put when it is."""
        joins = group is not None and group == self._last_group
        return list(lines) if joins or not lines else [[], *lines]

    def print(self, lines: Sequence[Line], group: object = None) -> None:
        """A line that is too long is left for the terminal to wrap, so that it copies whole."""
        if lines:
            self.settle()
            self.waiting += self.spaced(lines, group)
            self._last_group = group
            self._redraw()

    def end_group(self) -> None:
        self._last_group = None

    def hold(self, lines: Sequence[Line], group: object) -> None:
        """Replaces what is held. It is printed before whatever is printed next."""
        if not self.held:
            self._held_margin = self.spaced(lines, group)[: -len(lines)]
        self.held, self._last_group = [*self._held_margin, *lines], group

    def settle(self) -> None:
        self.waiting += self.held
        self.held = []

    def write(self) -> None:
        lines, self.waiting = self.waiting, []
        for line in lines:
            self._write_line(line)

    def _write_line(self, line: Line) -> None:
        output, depth, current = self._app.output, self._app.color_depth, ""
        for style, spans in groupby(line, itemgetter(0)):
            if style != current:
                output.set_attributes(self._attributes(current := style), depth)
            text = inert("".join(text for _, text in spans))
            if self.links and theme.MAY_LINK in style:
                self._write_linked(self.links, text, is_clipped=theme.ELLIPSIS in line)
            else:
                output.write(text)
        if line and (first := self._attributes(line[0][0])).bgcolor:
            # Erasing takes the tint to the edge, with no spaces that would be copied or rewrapped.
            output.set_attributes(first, depth)
            output.erase_end_of_line()
        output.write_raw("\x1b[0m\r\n" if any(map(itemgetter(0), line)) else "\r\n")

    def _write_linked(self, links: "Links", text: str, is_clipped: bool) -> None:
        for piece, address in links.split(text, is_clipped):
            linked = f"\x1b]8;;{address}\x1b\\{piece}\x1b]8;;\x1b\\"
            self._app.output.write_raw(linked if address else piece)
