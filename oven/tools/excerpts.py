"""One file's matches, under the definitions that hold them.

src/parser.py
@@ Parser.parse_drop 120-141
120:    def parse_drop(self):
121-        a line of context
"""

from contextlib import suppress
from typing import TYPE_CHECKING

from oven.host import Host
from oven.lazy import lazy
from oven.tools.grammars import grammar_for
from oven.tools.paging import cut, readable
from oven.tools.searchers import MAX_LINE_CHARS, Hit
from oven.tools.text import is_notebook

if TYPE_CHECKING:
    from oven.tools import definitions
else:
    definitions = lazy("oven.tools.definitions")

# Showing a definition unasked pays only if the model would probably have read it next.
_MAX_WHOLE_DEFINITIONS = 6
_MAX_WHOLE_LINES = 150
_FEW_PLACES = 3
_MAX_PLACE_LINES = 60
_CHUNK_BYTES = 2**20


class Excerpt:
    def __init__(self, path: str, hits: list[Hit]) -> None:
        self.path = path
        self.matched = {hit.line: hit.text for hit in hits}
        self.holders: dict[int, definitions.Definition] = {}  # of the matched lines
        self.whole: set[int] = set()  # the lines of definitions that are shown whole
        self._lines: dict[int, str] = {}
        self._data = b""

    async def load(self, host: Host, path: str, margin: int, room: int) -> int:
        """Reads what is needed of the file, and says how much of `room` parsing it will take."""
        with suppress(OSError):  # it has gone since, and its matches are shown bare
            if room > 0 and grammar_for(path):
                data = await host.read(path, 0, room + 1)
                if len(data) <= room:
                    self._data = data
                    return len(data)
            if margin:
                self._lines = await _read_lines(host, path, self._near(margin))
        return 0

    def parse(self) -> None:
        if not self._data:
            return
        text = readable(self._data)
        self._lines = dict(enumerate(text.removesuffix("\n").split("\n"), 1))
        found = definitions.definitions_in(self.path, text)
        for line in self.matched:
            if holder := definitions.innermost(found, line):
                self.holders[line] = holder

    def rows(self, margin: int) -> list[str]:
        remark = " (lines of its JSON; file_read shows cells)" if is_notebook(self.path) else ""
        rows = [self.path + remark]
        lines = self._lines | self.matched
        runs: list[list[int]] = []  # of lines that follow one another
        for number in sorted((self._near(margin) | self.whole) & lines.keys()):
            if not runs or runs[-1][-1] != number - 1:
                runs.append([])
            runs[-1].append(number)
        heading = None
        for run in runs:
            start, previous = len(rows), 0  # where the heading of the next match would go
            if start > 1 and (margin or self.whole):
                rows.append("--")
            for number in run:
                holder = self.holders.get(number)
                is_inside_whole = heading and number in self.whole and number in heading.lines
                if number in self.matched and holder != heading and not is_inside_whole:
                    above = min(number - previous - 1, number - run[0])
                    if previous and holder:
                        above = min(above, number - holder.first)
                    at = len(rows) - above
                    # A heading parts the lines as well as dashes do.
                    at_start = at == start + 1 and rows[start] == "--"
                    rows[at - at_start : at] = [f"@@ {holder.label if holder else 'top level'}"]
                    heading = holder
                previous = number if number in self.matched else previous
                text = cut(lines[number].removesuffix("\r"), MAX_LINE_CHARS).replace("\0", r"\x00")
                rows.append(f"{number}{':' if number in self.matched else '-'}{text}")
        return rows

    def _near(self, margin: int) -> set[int]:
        return {near for line in self.matched for near in range(line - margin, line + margin + 1)}


def show_definitions(excerpts: list[Excerpt], words: set[str]) -> None:
    """Marks what the pattern's `words` name to be shown whole, or else the few places found."""
    places = [(each, line, holder) for each in excerpts for line, holder in each.holders.items()]
    headers = [(each, holder) for each, line, holder in places if line == holder.named_at]
    exact = [place for place in headers if place[1].own_name.split(".")[-1].casefold() in words]
    partial = [
        place for place in headers if any(word in place[1].own_name.casefold() for word in words)
    ]
    chosen = next((some for some in (partial, exact) if len(some) <= _MAX_WHOLE_DEFINITIONS), [])
    chosen.sort(key=lambda place: (place not in exact, len(place[1].lines)))
    holders = dict.fromkeys((each, holder) for each, _, holder in places)
    if not chosen and len(holders) <= _FEW_PLACES and len(excerpts) <= _FEW_PLACES:
        chosen = [place for place in holders if len(place[1].lines) <= _MAX_PLACE_LINES]
    room = _MAX_WHOLE_LINES
    for excerpt, holder in chosen:
        if len(more := set(holder.lines) - excerpt.whole) <= room:
            excerpt.whole |= more
            room -= len(more)


async def _read_lines(host: Host, path: str, wanted: set[int]) -> dict[int, str]:
    """In pieces, as a log may be of any size."""
    lines: dict[int, str] = {}
    number, position, rest, last = 1, 0, b"", max(wanted)
    while number <= last and (data := await host.read(path, position, _CHUNK_BYTES)):
        if not position and len(data) < _CHUNK_BYTES:
            data = readable(data).encode()  # ripgrep reads UTF-16 too
            position = _CHUNK_BYTES
        position += len(data)
        *complete, rest = (rest + data).split(b"\n")
        for each in wanted.intersection(range(number, number + len(complete))):
            lines[each] = readable(complete[each - number])
        number, rest = number + len(complete), rest[: MAX_LINE_CHARS * 5]
    return lines | ({number: readable(rest)} if rest else {})
