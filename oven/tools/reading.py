"""How `file_read` shows each kind of file."""

import posixpath
import sys
from typing import TYPE_CHECKING

import trio

from oven.errors import ToolError
from oven.host import Host
from oven.lazy import lazy
from oven.libraries import difflib
from oven.messages import ToolResult
from oven.tooling import ToolContext
from oven.tools.images import MAX_SOURCE_BYTES, is_image, load_image
from oven.tools.paging import MAX_LINES, Page, readable
from oven.tools.text import MAX_FILE_BYTES, is_notebook, shown
from oven.tools.versions import version
from oven.wording import count

if TYPE_CHECKING:
    from oven.tools import folders, grammars, notebooks, outlines, pdfs
else:
    folders = lazy("oven.tools.folders")
    grammars = lazy("oven.tools.grammars")
    notebooks = lazy("oven.tools.notebooks")
    outlines = lazy("oven.tools.outlines")
    pdfs = lazy("oven.tools.pdfs")

_INLINE_BYTES = 100_000  # less than this is done sooner than a thread could take it over
_CHUNK_BYTES = 2**20


async def read(
    context: ToolContext, path: str, offset: int | None, limit: int | None, symbol: str
) -> ToolResult:
    assert context.path
    if limit is not None and limit < 1:
        raise ToolError("`limit` is at least 1. For a file's end, give a negative `offset`.")
    host, first, most = context.host, offset or 1, min(limit or MAX_LINES, MAX_LINES)
    try:
        data = await read_existing(host, context.path)
    except _IsFolder:
        if symbol:
            raise ToolError(f"{path} is a folder. Find the definition with grep.") from None
        return await folders.read_folder(context, first, most)
    whole = len(data) <= MAX_FILE_BYTES
    if is_image(data) or data.startswith(b"%PDF-"):
        data = data if whole else await host.read(context.path, 0, MAX_SOURCE_BYTES + 1)
        if is_image(data):
            return ToolResult(f"Image {path}", images=(await load_image(data),), summary="image")
        return await trio.to_thread.run_sync(
            lambda: pdfs.read_pdf(data, first, most), abandon_on_cancel=True
        )
    if not whole:
        if symbol:
            raise ToolError("The file is too large to read by `symbol`. Use grep, or `offset`.")
        return await _read_in_pieces(host, context.path, data, first, most)
    file, details = context.path, version(context, data)
    if is_notebook(file):
        data = await trio.to_thread.run_sync(_notebook_view, data, abandon_on_cancel=True)
    if symbol.strip():
        text = await trio.to_thread.run_sync(
            lambda: outlines.Source(file, readable(data)).symbols(symbol), abandon_on_cancel=True
        )
        return ToolResult(text, summary=count(text.count("\n"), "line"), details=details)
    if len(data) < _INLINE_BYTES:
        page = _page_of(data, first, most)
    else:
        page = await trio.to_thread.run_sync(_page_of, data, first, most, abandon_on_cancel=True)
    result = page.result(details)
    if page.full and offset is None and limit is None and grammars.grammar_for(file):
        outline = await trio.to_thread.run_sync(
            lambda: outlines.Source(file, readable(data)).outline(), abandon_on_cancel=True
        )
        if outline:
            result = ToolResult(outline, summary="outline", details=details)
            return result.setting_aside(outlines.READ_ON, outlines.FIND_THEM)
    return result


def _notebook_view(data: bytes) -> bytes:
    notebook = notebooks.Notebook.parse(readable(data))
    return notebook.text.encode(errors="backslashreplace") if notebook else data


def _page_of(data: bytes, first: int, limit: int) -> Page:
    if first < 0:
        first = max(1, _page_of(data, sys.maxsize, 1).finish() + 1 + first)
    page = Page(first, limit, data)
    page.feed(data)
    return page


async def _read_in_pieces(host: Host, path: str, head: bytes, first: int, limit: int) -> ToolResult:
    async def page_from(line: int) -> Page:
        page, data, position = Page(line, limit, head), head, 0
        while data and not page.full:
            await trio.to_thread.run_sync(page.feed, data)
            position += len(data)
            data = await host.read(path, position, _CHUNK_BYTES)
        return page

    if first < 0:
        first = max(1, (await page_from(sys.maxsize)).finish() + 1 + first)
    return (await page_from(first)).result({})


class _Missing(ToolError):
    aside = "Find it with glob."


class _IsFolder(ToolError):
    pass


async def read_existing(host: Host, path: str) -> bytes:
    """A file's bytes, up to one more than the limit. An error says what to try instead."""
    try:
        return await host.read(path, 0, MAX_FILE_BYTES + 1)
    except IsADirectoryError:
        raise _IsFolder(f"{path} is a folder. Name a file in it.") from None
    except FileNotFoundError:
        raise _Missing(f"{path} does not exist. {await _advice(host, path)}") from None


async def _advice(host: Host, path: str) -> str:
    folder, name = posixpath.split(path)
    try:
        similar = difflib.get_close_matches(
            name, (await host.list_folder(folder))[:1_000], cutoff=0.75
        )
    except OSError:
        similar = []
    return f"Did you mean {' or '.join(map(shown, similar))}?" if similar else _Missing.aside
