"""Lines on the alternate screen, to scroll and to search."""

import re
from bisect import bisect_right
from functools import partial
from itertools import accumulate

from prompt_toolkit.application import Application
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout import FormattedTextControl, Layout, Window

from oven_tui.ui.render import theme
from oven_tui.ui.render.text import Line, clip, cut, marked, one_line, text_of
from oven_tui.ui.terminal import ESCAPE_SECONDS, Region, Terminal

FAR = 10**9
_KEYS = "/ searches · esc closes · ↑↓ scroll · space/b page · g/G ends"


class Pager:
    def __init__(self, terminal: Terminal, render: Region) -> None:
        self._terminal, self._render = terminal, render
        self._width = self._top = 0
        self._rows: list[Line] = []
        # The rows' text, with a break only where a line ends, so a wrapped word is found too.
        self._text = ""
        self._starts: list[int] = []  # of each row in that text
        self._query, self._is_typing = "", False
        self._matches: list[tuple[int, int]] = []
        self._current = 0

    async def run(self) -> None:
        outer = self._terminal.app
        app = Application[None](
            Layout(Window(FormattedTextControl(self._page, show_cursor=False))),
            key_bindings=self._keys(),
            full_screen=True,
            style=outer.style,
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
        typing = Condition(lambda: self._is_typing)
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
                keys.add(name, filter=~typing)(partial(self._scroll, rows))
        for name in ("escape", "q", "c-o", "c-c"):
            keys.add(name, filter=~typing)(lambda event: event.app.exit())
        keys.add("/", filter=~typing)(lambda _: self._search("", is_typing=True))
        keys.add("n", filter=~typing)(lambda _: self._go_to(self._current - 1))
        keys.add("N", filter=~typing)(lambda _: self._go_to(self._current + 1))
        for name in (Keys.Any, Keys.BracketedPaste):
            keys.add(name, filter=typing)(self._type)
        keys.add("backspace", filter=typing)(lambda _: self._search(self._query[:-1], True))
        keys.add("enter", filter=typing)(lambda _: self._search(self._query, is_typing=False))
        for name in ("escape", "c-c"):
            keys.add(name, filter=typing)(lambda _: self._search("", is_typing=False))
        return keys

    def _type(self, event: KeyPressEvent) -> None:
        if event.data.isprintable():
            self._search(self._query + event.data, is_typing=True)

    def _search(self, query: str, is_typing: bool) -> None:
        """From the newest line back. Letter case counts only if the query has a capital."""
        self._query, self._is_typing = query, is_typing
        flags = re.IGNORECASE if query == query.lower() else 0
        found = re.finditer(re.escape(query), self._text, flags) if query else ()
        self._matches = [match.span() for match in found]
        self._go_to(-1)

    def _go_to(self, number: int) -> None:
        if self._matches:
            self._current = number % len(self._matches)
            row = bisect_right(self._starts, self._matches[self._current][0]) - 1
            if not 0 <= row - self._top < self._terminal.height:
                self._scroll(row - self._terminal.height // 2 - self._top)

    def _scroll(self, rows: int, _: object = None) -> None:
        self._top = max(min(self._top + rows, len(self._rows) - self._terminal.height), 0)

    def _lay_out(self, width: int) -> None:
        self._width, self._rows, texts = width, [], list[str]()
        for line in self._render(width):
            self._rows += (rows := cut(line, width))
            texts += map(text_of, rows)
            texts[-1] += "\n"
        self._text, self._starts = "".join(texts), [0, *accumulate(map(len, texts))]
        self._scroll(FAR)
        self._search(self._query, self._is_typing)

    def _row(self, number: int) -> Line:
        row, start, end = self._rows[number], *self._starts[number : number + 2]
        first = bisect_right(self._matches, start, key=lambda match: match[1])
        last = bisect_right(self._matches, end - 1, key=lambda match: match[0])
        for index in range(first, last):
            places = range(*(place - start for place in self._matches[index]))
            row = marked(row, places, theme.CURRENT_MATCH if index == self._current else "reverse")
        return row

    def _footer(self, shown: int) -> str:
        if not (self._query or self._is_typing):
            return f"{self._top + shown:,}/{len(self._rows):,} · {_KEYS}"
        total = len(self._matches)
        place = f"{total - self._current:,} of {total:,}" if total else "no match"
        keys = "enter keeps · esc drops" if self._is_typing else "n older · N newer · esc closes"
        query = f"/{one_line(self._query)}"
        return theme.DOT.join([query, place, keys] if self._query else [query, keys])

    def _page(self) -> StyleAndTextTuples:
        width, height = self._terminal.width, self._terminal.height
        if width != self._width:
            self._lay_out(width)
        rows = [self._row(n) for n in range(self._top, min(self._top + height, len(self._rows)))]
        footer = clip([("reverse", f" {self._footer(len(rows))} ")], width)
        rows += [[]] * (height - len(rows)) + [footer]
        spans: StyleAndTextTuples = [span for row in rows for span in (*row, ("", "\n"))]
        return spans[:-1]
