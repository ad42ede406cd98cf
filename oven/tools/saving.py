"""Putting drafts on the disk: all of them, or none.

A host can only write files. Removing one, or keeping its mode in a move, takes a command.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import PurePosixPath

import trio

from oven.errors import OvenError, ToolError, explain
from oven.gate import NOTHING_CHANGED
from oven.host.disk import draft_beside
from oven.host.programs import WithoutWorkspacePrograms
from oven.host.unchanged import ChangedMeanwhile, removing
from oven.tools.drafts import Draft

_WaysBack = list[tuple[Draft, Callable[[], Awaitable[object]]]]


async def save(drafts: list[Draft]) -> None:
    """A cancel waits for the end. Files go only once the rest is written, so a kill loses none."""
    kept = [draft for draft in drafts if draft.data is not None]
    if len(drafts) == 1 and (data := drafts[0].data) is not None:
        await drafts[0].context.host.write(drafts[0].path, data)
        return
    gone = [draft for draft in drafts if draft.data is None and draft.original is not None]
    hidden_names = {draft: draft_beside(draft.path) for draft in gone}
    ways_back: _WaysBack = []
    await trio.lowlevel.checkpoint_if_cancelled()
    with trio.CancelScope(shield=True):
        try:
            for draft in kept:
                await _write(draft, ways_back)
            for draft, hidden in hidden_names.items():
                with removing(draft.path):
                    await _run(draft, "mv", draft.path, hidden)
                ways_back.append((draft, partial(_run, draft, "mv", hidden, draft.path)))
        except Exception as error:
            outcome = await _go_back(ways_back)
            raise ToolError(f"{explain(error).rstrip('.')}. {outcome}") from error
        for draft, hidden in hidden_names.items():
            await _run(draft, "rm", "-f", hidden)


async def _write(draft: Draft, ways_back: _WaysBack) -> None:
    assert draft.data is not None
    host, path, source = draft.context.host, draft.path, draft.moved_from
    if draft.original is not None:
        await host.write(path, draft.data)
        ways_back.append((draft, partial(host.write, path, draft.original)))
        return
    folders = [str(each) for each in PurePosixPath(path).parents if not await host.stat(str(each))]
    ways_back.append((draft, partial(_unmake, draft, folders)))
    try:
        await host.write(path, draft.data)
    except ChangedMeanwhile:
        ways_back.pop()  # the file is somebody else's
        raise
    if source and (mode := await _mode_of(source)) != await _mode_of(draft):
        await _run(draft, "chmod", f"{mode:03o}", path)


async def _mode_of(draft: Draft) -> int:
    """From `ls`, as the options of `stat` and `chmod` differ between systems."""
    letters = (await _run(draft, "ls", "-ld", draft.path))[1:10]
    return sum(0o400 >> place for place, letter in enumerate(letters) if letter in "rwxst")


async def _unmake(draft: Draft, folders: list[str]) -> None:
    if await draft.context.host.stat(draft.path):
        with removing(draft.path):
            await _run(draft, "rm", "-f", draft.path)
    if folders:
        with suppress(OvenError):  # never made, or somebody has put a file there since
            await _run(draft, "rmdir", *folders)


async def _go_back(ways_back: _WaysBack) -> str:
    """Last first: then each old version fits in the room that it left."""
    stuck = []
    for draft, go_back in reversed(ways_back):
        try:
            await go_back()
        except (OvenError, OSError):
            stuck.append(draft.name)
    if stuck:
        return f"These stay changed, as they could not be put back: {', '.join(stuck)}."
    return NOTHING_CHANGED


async def _run(draft: Draft, *argv: str) -> str:
    """Every path is absolute, so none can be taken for an option."""
    workspace, output = draft.context.agent.workspace, b""
    host = WithoutWorkspacePrograms(draft.context.host, workspace)
    async with host.spawn(argv, cwd=workspace, env=host.environ) as process:
        while piece := await process.read():
            output += piece
        exit_code = await process.wait()
    text = output.decode(errors="replace").strip()
    if exit_code:
        raise ToolError(text or f"{argv[0]} failed")
    return text
