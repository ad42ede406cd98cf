"""Numbered lines, one page at a time, however large the file is."""

import codecs
from collections.abc import Sequence

from oven.errors import ToolError
from oven.messages import ToolResult
from oven.tools.text import Encoding, line_break
from oven.wording import count

MAX_LINES = 2_000
MAX_LINE_CHARS = 2_000
MAX_PAGE_CHARS = 36_000  # with its notes, a page stays under the size at which results are clipped


def readable(data: bytes) -> str:
    """A file's text as a page shows it."""
    encoding = Encoding.of(data)
    return data.removeprefix(encoding.mark).decode(encoding.codec, "backslashreplace")


def cut(line: str, most: int) -> str:
    return line if len(line) <= most else f"{line[:most]}…"


def numbered(lines: Sequence[str], numbers: range) -> str:
    return "\n".join(_row(number, lines[number - 1].rstrip("\r\n")) for number in numbers)


def _row(number: int, line: str) -> str:
    return f"{number}\t{cut(line, MAX_LINE_CHARS)}"


class Page:
    """Takes a file's bytes piece by piece, and keeps only the lines to show."""

    def __init__(self, first: int, limit: int, head: bytes) -> None:
        encoding = Encoding.of(head)
        sample = head[:8_000].decode(encoding.codec, "replace")
        if "\0" in sample:
            raise ToolError("This is a binary file. Inspect it with a command such as `file`.")
        self._decoder = codecs.getincrementaldecoder(encoding.codec)("backslashreplace")
        self._mark = encoding.mark
        self._separator = "\n" if b"\n" in head else line_break(sample)
        self._first, self._limit = first, limit
        self._number = 1  # of the line being read
        self._line = ""  # its beginning
        self._rows: list[str] = []
        self._room = MAX_PAGE_CHARS
        self._cut = False
        self.full = False  # and more follows

    def feed(self, data: bytes) -> None:
        text = self._decoder.decode(data.removeprefix(self._mark))
        self._mark = b""
        if self._number < self._first and (
            self._number + (breaks := text.count(self._separator)) < self._first
        ):
            self._number += breaks
            self._line = text.rpartition(self._separator)[2][:1]
        elif not self.full:
            # One line more than fits tells that the page is full.
            wanted = self._first + self._limit + 1 - self._number
            *lines, rest = (self._line + text).split(self._separator, wanted)
            # Two more than are shown: one for a CR, and one to tell that the line goes on.
            self._line = rest[: MAX_LINE_CHARS + 2]
            self._add(lines)

    def _add(self, lines: list[str]) -> None:
        skipped = min(max(self._first - self._number, 0), len(lines))
        number, last, room = self._number + skipped, self._first + self._limit - 1, self._room
        for line in lines[skipped:]:
            line = line.removesuffix("\r")
            is_long = len(line) > MAX_LINE_CHARS
            row = _row(number, line) if is_long else f"{number}\t{line}"
            room -= len(row) + 1
            if room < 0 or number > last:
                self.full = True
                break
            self._rows.append(row)
            self._cut |= is_long
            number += 1
        self._number, self._room = number, room

    def finish(self) -> int:
        """How many lines it has passed."""
        if not self.full:
            self._line += self._decoder.decode(b"", final=True)
            if self._line:
                self._add([self._line])
                self._line = ""
        return self._number - 1

    def result(self, details: dict[str, str]) -> ToolResult:
        total = self.finish()
        rows, summary = self._rows, count(len(self._rows), "line")
        if not rows and self._first > 1:
            raise ToolError(f"The file has only {count(total, 'line')}.")
        result = ToolResult("\n".join(rows) or "(empty file)", summary=summary, details=details)
        if self._cut:
            result = result.with_asides(
                f"[Lines ending in … are cut at {MAX_LINE_CHARS:,} characters.]"
            )
        if self.full:
            result = result.with_asides(f"[More follows. Continue with offset={self._number}.]")
        return result
