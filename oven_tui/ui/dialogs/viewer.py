"""Ctrl-O: whatever was folded, in full, on the alternate screen."""

from collections import deque

from prompt_toolkit.application import in_terminal

from oven_tui.ui.dialogs.pager import Pager
from oven_tui.ui.render.text import Line
from oven_tui.ui.terminal import Region, Terminal

KEPT_ITEMS = 200
MAX_LINES = 20_000


class Viewer:
    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self._kept: deque[Region] = deque(maxlen=KEPT_ITEMS)
        self.unfinished: list[Region] = []  # shown after what is kept
        terminal.global_keys.add("c-o")(lambda _: terminal.spawn(self._open()))

    def keep(self, item: Region) -> None:
        """Nothing is rendered until the viewer opens."""
        self._kept.append(item)

    def _lines(self, width: int) -> list[Line]:
        shown: deque[Line] = deque()
        for item in reversed([*self._kept, *self.unfinished]):
            if len(shown) < MAX_LINES and (lines := item(width)):
                shown.extendleft(reversed([*lines, []]))
        return list(shown) or [[("", "Nothing is folded yet.")]]

    async def _open(self) -> None:
        async with in_terminal():
            await Pager(self._terminal, self._lines).run()
