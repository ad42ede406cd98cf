"""Ctrl-O: whatever was folded, in full, on the alternate screen."""

from collections import deque
from functools import partial

from prompt_toolkit.application import Application, in_terminal
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.layout import FormattedTextControl, Layout, Window

from oven_tui.ui.render.text import Line, clip, cut
from oven_tui.ui.terminal import ESCAPE_SECONDS, Region, Terminal

KEPT_ITEMS = 200
MAX_ROWS = 20_000
FAR = 10**9
_KEYS = " esc closes · ↑↓ scroll · space/b page · g/G ends "


class Viewer:
    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self._kept: deque[Region] = deque(maxlen=KEPT_ITEMS)
        self.unfinished: list[Region] = []  # shown after what is kept
        terminal.global_keys.add("c-o")(lambda _: terminal.spawn(self._open()))

    def keep(self, item: Region) -> None:
        """Nothing is rendered until the viewer opens."""
        self._kept.append(item)

    def _rows(self, width: int) -> list[Line]:
        rows: deque[Line] = deque()
        for item in reversed([*self._kept, *self.unfinished]):
            if len(rows) < MAX_ROWS and (lines := item(width)):
                rows.extendleft(
                    reversed([row for line in [*lines, []] for row in cut(line, width)])
                )
        return list(rows) or [[("", "Nothing is folded yet.")]]

    async def _open(self) -> None:
        async with in_terminal():
            await _Pager(self._terminal, self._rows).run()


class _Pager:
    def __init__(self, terminal: Terminal, rows: Region) -> None:
        self._terminal, self._render = terminal, rows
        self._width = self._top = 0
        self._rows: list[Line] = []

    async def run(self) -> None:
        outer = self._terminal.app
        app = Application[None](
            Layout(Window(FormattedTextControl(self._page, show_cursor=False))),
            key_bindings=self._keys(),
            full_screen=True,
            color_depth=outer.color_depth,
            terminal_size_polling_interval=None,
            input=outer.input,
            output=outer.output,
        )
        app.ttimeoutlen = ESCAPE_SECONDS

        def close(_: object) -> None:
            if app.is_running and not app.is_done:
                app.exit()

        # The UI cannot end, as on a signal, while the pager has the terminal.
        ending = outer.future
        assert ending
        ending.add_done_callback(close)
        await app.run_async(set_exception_handler=False, handle_sigint=False)
        ending.remove_done_callback(close)

    def _keys(self) -> KeyBindings:
        keys, page = KeyBindings(), self._terminal.height - 1
        moves = {
            -1: ("up", "k"),
            1: ("down", "j", "enter"),
            -page: ("pageup", "b"),
            page: ("pagedown", " "),
            -FAR: ("home", "g"),
            FAR: ("end", "G"),
        }
        for rows, names in moves.items():
            for name in names:
                keys.add(name)(partial(self._scroll, rows))
        for name in ("escape", "q", "c-o", "c-c"):
            keys.add(name)(lambda event: event.app.exit())
        return keys

    def _scroll(self, rows: int, _: object = None) -> None:
        self._top = max(min(self._top + rows, len(self._rows) - self._terminal.height), 0)

    def _page(self) -> StyleAndTextTuples:
        width, height = self._terminal.width, self._terminal.height
        if width != self._width:
            self._width, self._rows = width, self._render(width)
            self._scroll(FAR)
        rows = self._rows[self._top : self._top + height]
        place = f" {self._top + len(rows):,}/{len(self._rows):,} ·"
        rows += [[]] * (height - len(rows)) + [clip([("reverse", place + _KEYS)], width)]
        spans: StyleAndTextTuples = [span for row in rows for span in (*row, ("", "\n"))]
        return spans[:-1]
