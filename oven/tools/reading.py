"""Reading a file one page at a time, however large it is."""

import codecs
import posixpath
from typing import Annotated

import trio

from oven.errors import ToolError
from oven.host import Host
from oven.libraries import difflib
from oven.messages import ToolResult
from oven.tooling import Capability, ToolContext, tool
from oven.tools.images import MAX_SOURCE_BYTES, is_image, load_image
from oven.tools.text import MAX_FILE_BYTES, Encoding, line_break, shown
from oven.tools.versions import version
from oven.wording import count

MAX_LINES = 2_000
MAX_LINE_CHARS = 2_000
MAX_PAGE_CHARS = 36_000  # with its notes, a page stays under the size at which results are clipped
_INLINE_BYTES = 100_000  # less than this is done sooner than a thread could take it over
_CHUNK_BYTES = 2**20


@tool(Capability.READ, path="path")
async def file_read(
    context: ToolContext,
    path: str,
    offset: Annotated[int, "First line, from 1"] = 1,
    limit: int = MAX_LINES,
) -> ToolResult:
    """Read a text file, with line numbers, or an image."""
    assert context.path
    if offset < 0 or limit < 1:
        raise ToolError("`offset` and `limit` count lines from 1. For a file's end, use `tail`.")
    host = context.host
    data = await read_existing(host, context.path)
    whole = len(data) <= MAX_FILE_BYTES
    if is_image(data):
        data = data if whole else await host.read(context.path, 0, MAX_SOURCE_BYTES + 1)
        return ToolResult(f"Image {path}", images=(await load_image(data),), summary="image")
    page = _Page(max(offset, 1), min(limit, MAX_LINES), data)
    if whole:

        def read_whole() -> ToolResult:
            page.feed(data)
            return page.result(version(context, data))

        if len(data) < _INLINE_BYTES:
            return read_whole()
        return await trio.to_thread.run_sync(read_whole, abandon_on_cancel=True)
    position = 0
    while data and not page.full:
        await trio.to_thread.run_sync(page.feed, data)
        position += len(data)
        data = await host.read(context.path, position, _CHUNK_BYTES)
    return page.result({})


async def read_existing(host: Host, path: str) -> bytes:
    """A file's bytes, up to one more than the limit. An error says what to try instead."""
    try:
        return await host.read(path, 0, MAX_FILE_BYTES + 1)
    except IsADirectoryError:
        raise ToolError(f"{path} is a folder. List its files with glob.") from None
    except FileNotFoundError:
        raise ToolError(f"{path} does not exist. {await _advice(host, path)}") from None


async def _advice(host: Host, path: str) -> str:
    folder, name = posixpath.split(path)
    try:
        similar = difflib.get_close_matches(
            name, (await host.list_folder(folder))[:1_000], cutoff=0.75
        )
    except OSError:
        similar = []
    return f"Did you mean {' or '.join(map(shown, similar))}?" if similar else "Find it with glob."


class _Page:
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
        self._mark, start = b"", 0
        if self._number < self._first and (
            self._number + (breaks := text.count(self._separator)) < self._first
        ):
            self._number += breaks
            self._line = text.rpartition(self._separator)[2][:1]
            return
        while start < len(text) and not self.full:
            end = text.find(self._separator, start)
            stop = len(text) if end < 0 else end
            # Two more than are shown: one for a CR, and one to tell that the line goes on.
            self._line += text[start : min(stop, start + MAX_LINE_CHARS + 2 - len(self._line))]
            if end < 0:
                break
            self._end_line()
            start = end + 1

    def _end_line(self) -> None:
        line, self._line = self._line.removesuffix("\r"), ""
        if self._number >= self._first:
            too_long = len(line) > MAX_LINE_CHARS
            row = f"{self._number}\t{line[:MAX_LINE_CHARS]}{'…' if too_long else ''}"
            self._room -= len(row) + 1
            if self._room < 0 or len(self._rows) == self._limit:
                self.full = True
                return
            self._rows.append(row)
            self._cut |= too_long
        self._number += 1

    def result(self, details: dict[str, str]) -> ToolResult:
        if not self.full:
            self._line += self._decoder.decode(b"", final=True)
            if self._line:
                self._end_line()
        rows, summary = self._rows, count(len(self._rows), "line")
        if not rows and self._first > 1:
            raise ToolError(f"The file has only {count(self._number - 1, 'line')}.")
        if self._cut:
            rows.append(f"[Lines ending in … are cut at {MAX_LINE_CHARS:,} characters.]")
        if self.full:
            rows.append(f"[More follows. Continue with offset={self._number}.]")
        return ToolResult("\n".join(rows) or "(empty file)", summary=summary, details=details)
