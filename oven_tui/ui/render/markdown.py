"""Markdown as it streams.

Each line of the source is settled as soon as it ends, so it can go to the scrollback, and the
cost of a frame does not grow with the reply. Only a table waits for its last row, and a line that
ends inside emphasis or code for the next.
"""

import re

from oven_tui.inert import inert
from oven_tui.ui.render import theme
from oven_tui.ui.render.code import Highlighter
from oven_tui.ui.render.inline import inline, parser
from oven_tui.ui.render.table import table
from oven_tui.ui.render.text import Line, width_of, wrap

MAX_PARSED_CHARS = 10_000  # a longer line is shown as written
MAX_PREVIEW_ROWS = 30  # of a table
RULE_WIDTH = 40
_LIST_ITEM = re.compile(r" *([-*+]|\d+[.)]) ")
_BLOCK_START = re.compile(r"\s*(([-*+]|\d+[.)]|#+) |[>|]|```|~~~|[-*_ ]*$)")
_OPEN_SPAN = re.compile(r"(^|[\s(])(\*{1,2}[^\W\d]|`[^`\s])")
_CLOSED_SPAN = re.compile(r"(`+)[^`].*?\1|(\*{1,2})[^\s*].*?\2")
MAX_JOINED_CHARS = 500  # of a span that may never close


def markdown(text: str, width: int, *, reflow: bool = False) -> list[Line]:
    stream = MarkdownStream(reflow=reflow)
    return stream.feed(text, width) + stream.finish(width)


class _Fence:
    def __init__(self, marks: str, language: str, indent: int) -> None:
        self.end = re.compile(rf" {{0,{indent + 3}}}{marks}{marks[0]}*\s*")
        self.indent = re.compile(f"^ {{0,{indent}}}")
        self.highlighter = Highlighter(language)


class MarkdownStream:
    """A model means its line breaks. A document's fit some other width, and need `reflow`."""

    def __init__(self, *, reflow: bool = False) -> None:
        self._reflow = reflow
        self._unfinished = ""
        self._held = ""  # a line of prose that the next may continue
        self._table: list[str] = []
        self._fence: _Fence | None = None
        self._has_begun = self._owes_blank = self._in_list = False

    def feed(self, text: str, width: int) -> list[Line]:
        """The lines that this text settles."""
        *ended, rest = text.split("\n")
        if ended:
            ended[0], self._unfinished = self._unfinished + ended[0], ""
        self._unfinished += rest
        return [row for line in ended for row in self._take(inert(line.rstrip("\r")), width)]

    def finish(self, width: int) -> list[Line]:
        last = self.feed("\n" if self._unfinished else "", width)
        return last + self._end_held(width) + self._end_table(width)

    def preview(self, width: int) -> list[Line]:
        """What has arrived but is not settled."""
        line = inert(self._unfinished[-MAX_PARSED_CHARS:])
        if self._fence:
            is_code = line.strip(" `~")
            lines = [[("", self._fence.indent.sub("", line))]] if is_code else []
        else:
            lines = _table_or_prose(self._table[:2] + self._table[2:][-MAX_PREVIEW_ROWS:], width)
            if self._continues(line):
                line = f"{self._held} {line.lstrip()}"
            elif self._held:
                lines += _prose(self._held, width)
            if line.strip(" `~-*#") and not line.lstrip().startswith("|"):
                lines += _prose(line, width)
        return [[], *lines] if lines and self._owes_blank else lines

    def _take(self, line: str, width: int) -> list[Line]:
        if self._continues(line):
            return self._add_prose(f"{self._held} {line.lstrip()}", width)
        return self._end_held(width) + self._take_first(line, width)

    def _continues(self, line: str) -> bool:
        return bool(self._held) and not _BLOCK_START.match(line)

    def _add_prose(self, line: str, width: int) -> list[Line]:
        self._held = line
        is_open = len(line) < MAX_JOINED_CHARS and _OPEN_SPAN.search(_CLOSED_SPAN.sub("", line))
        goes_on = (self._reflow or is_open) and not line.startswith("#")
        return [] if goes_on else self._end_held(width)

    def _end_held(self, width: int) -> list[Line]:
        line, self._held = self._held, ""
        return self._settle(_prose(line, width)) if line else []

    def _take_first(self, line: str, width: int) -> list[Line]:
        if fence := self._fence:
            if fence.end.fullmatch(line):
                self._fence, self._owes_blank = None, self._has_begun
                return []
            # Code has no margin and is not wrapped, so that it can be copied as it is.
            return self._settle([fence.highlighter.line(fence.indent.sub("", line))])
        if line.startswith(("    ", "\t")) and line.strip() and not self._in_list:  # code too
            return self._end_table(width) + self._settle([[("", line)]])
        if line[:1].strip() or _LIST_ITEM.match(line):
            self._in_list = bool(_LIST_ITEM.match(line))
        if "|" in line and (self._table or line.lstrip().startswith("|")):
            self._table.append(line)
            return []
        lines = self._end_table(width)
        if opening := re.fullmatch(r"( *)(`{3,}(?!.*`)|~{3,})\s*([\w+#-]*).*", line):
            self._fence = _Fence(opening[2], opening[3], len(opening[1]))
        elif line.strip():
            if "|" not in line or self._in_list or line.startswith((">", "#")):
                return lines + self._add_prose(line, width)
            self._table.append(line)  # perhaps the head of a table without outer bars
            return lines
        self._owes_blank = self._has_begun
        return lines

    def _end_table(self, width: int) -> list[Line]:
        source, self._table = self._table, []
        return self._settle(_table_or_prose(source, width))

    def _settle(self, lines: list[Line]) -> list[Line]:
        if lines:
            lines = [[], *lines] if self._owes_blank else lines
            self._has_begun, self._owes_blank = True, False
        return lines


def _table_or_prose(source: list[str], width: int) -> list[Line]:
    tokens = parser().parse("\n".join(source)) if len(source) > 1 else []
    if tokens and tokens[0].type == "table_open" and tokens[-1].type == "table_close":
        return table(tokens, width)
    return [row for line in source for row in _prose(line, width)]


def _prose(source: str, width: int) -> list[Line]:
    if len(source) > MAX_PARSED_CHARS:
        return [[("", source)]]
    text = source.lstrip()
    indent = ("", source.removesuffix(text).expandtabs(4)[: width // 2])
    first, rest, style = [indent], [indent], ""
    content: Line = []
    for token in parser().parse(text):
        match token.type:
            case "hr":
                return [[(theme.QUIET, "─" * min(width, RULE_WIDTH))]]
            case "heading_open":
                style = theme.HEADINGS[min(len(token.markup), len(theme.HEADINGS)) - 1]
            case "blockquote_open":
                first.append((theme.QUIET, "│ "))
                rest.append((theme.QUIET, "│ "))
            case "list_item_open":
                first.append((theme.QUIET, f"{token.info}{token.markup} " if token.info else "• "))
                rest.append(("", " " * width_of(first[-1:])))
            case "fence":  # inside a quote, where its lines are shown as prose
                content = [(theme.QUIET, token.markup + token.info)]
            case "inline":
                content = inline(token, style)
    return wrap(content, width, first, rest)
