"""Writing and editing files. Each change is planned first, so an approval can show its diff."""

import posixpath
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING

import trio
from attrs import evolve

from oven.errors import ToolError
from oven.host.edit_lock import locked_for_edit
from oven.lazy import lazy
from oven.messages import ToolResult
from oven.tooling import Capability, ToolContext, tool
from oven.tools.reading import read_existing
from oven.tools.text import MAX_FILE_BYTES, RAW_BYTE, SPELLED_BYTE, Encoding, line_break
from oven.tools.versions import require_seen, version

if TYPE_CHECKING:
    from oven.tools import diffs, replacing
else:
    diffs, replacing = lazy("oven.tools.diffs"), lazy("oven.tools.replacing")

# The file's new bytes, and the result to give once they are written.
Plan = tuple[bytes, ToolResult]


async def _plan_write(context: ToolContext) -> Plan:
    assert context.path
    exists = await context.host.stat(context.path) is not None
    data = await _read_to_change(context) if exists else b""

    def plan() -> Plan:
        encoding = Encoding.of(data)
        before, after = encoding.decode(data), _whole_characters(context.arguments["content"])
        if RAW_BYTE.search(before) and (SPELLED_BYTE.search(after) or not after.isascii()):
            raise ToolError(
                "The file is not UTF-8; writing it whole would garble it. Use file_edit."
            )
        if "\r" not in after:  # the model was shown no endings, so it has not chosen any
            mostly_crlf = before.count("\r\n") * 2 > before.count("\n")
            after = after.replace("\n", "\r\n" if mostly_crlf else line_break(before))
        written = encoding.encode(after.removeprefix("\ufeff") if encoding.mark else after)
        if data and written != data:
            require_seen(context, data)
        result = _describe(context, "Wrote" if exists else "Created", before, after)
        return written, evolve(result, details=version(context, written))

    return await trio.to_thread.run_sync(plan, abandon_on_cancel=True)


async def _plan_edit(context: ToolContext) -> Plan:
    data, arguments = await _read_to_change(context), context.arguments

    def plan() -> Plan:
        encoding = Encoding.of(data)
        before, new = encoding.decode(data), _whole_characters(arguments["new_string"])
        change = replacing.replace(
            before, arguments["old_string"], new, arguments.get("replace_all", False)
        )
        written = encoding.encode(change.text)
        result = _describe(context, "Edited", before, change.text)
        remark = f" Replaced {change.times:,} places." if change.times > 1 else ""
        remark += " Whitespace differed; the file's indentation was kept." * change.loosely
        details = version(context, written, edited_from=data)
        return written, evolve(result, text=result.text + remark, details=details)

    return await trio.to_thread.run_sync(plan, abandon_on_cancel=True)


async def _read_to_change(context: ToolContext) -> bytes:
    assert context.path
    data = await read_existing(context.host, context.path)
    if len(data) > MAX_FILE_BYTES:
        raise ToolError(f"The file is over {MAX_FILE_BYTES >> 20} MB. Change it with a command.")
    return data


def _whole_characters(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ToolError("The text holds half of a surrogate pair. Send whole characters.") from None
    return text


def _describe(context: ToolContext, verb: str, before: str, after: str) -> ToolResult:
    assert context.path
    name = context.path.removeprefix(posixpath.join(context.agent.workspace, ""))
    diff = diffs.unified(name, before, after)
    summary = f"+{diff.added} -{diff.removed}"
    return ToolResult(f"{verb} {name} ({summary}).", summary=summary, diff=diff.text)


async def _preview(plan: Callable[[ToolContext], Awaitable[Plan]], context: ToolContext) -> str:
    return (await plan(context))[1].diff


async def _apply(
    context: ToolContext, plan: Callable[[ToolContext], Awaitable[Plan]]
) -> ToolResult:
    assert context.path
    is_local = getattr(context.host, "is_local", False)
    async with locked_for_edit(context.path) if is_local else nullcontext():
        data, result = await plan(context)
        await context.host.write(context.path, data)
    return result


@tool(Capability.WRITE, path="path", preview=partial(_preview, _plan_write))
async def file_write(context: ToolContext, path: str, content: str) -> ToolResult:
    """Create a file, or replace all of one that you have read."""
    return await _apply(context, _plan_write)


@tool(Capability.WRITE, path="path", preview=partial(_preview, _plan_edit))
async def file_edit(
    context: ToolContext, path: str, old_string: str, new_string: str, replace_all: bool = False
) -> ToolResult:
    """Replace text in a file. Copy old_string exactly, without line numbers; it must be unique
    unless replace_all."""
    return await _apply(context, _plan_edit)
