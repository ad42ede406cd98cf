"""Making each part of a patch in the drafts of its files."""

import posixpath
from weakref import WeakKeyDictionary

from oven import ToolContext
from oven.errors import ToolError
from oven.host import expand_path
from oven.tools.drafts import Draft, Drafts, off_the_loop
from oven.tools.text import whole_characters
from oven.tools.writing import draft_write
from oven_app.features.apply_patch.hunks import Place, patch
from oven_app.features.apply_patch.lines import Lines

_lines_of = WeakKeyDictionary[Draft, Lines]()


async def draft_part(context: ToolContext, drafts: Drafts) -> None:
    if "hunk" in context.arguments:
        await _update(context, drafts)
    elif "delete" in context.arguments:
        await _delete(context, drafts)
    elif "moved_from" in context.arguments:
        await _move_here(context, drafts)
    else:
        await draft_write(context, drafts)


async def _update(context: ToolContext, drafts: Drafts) -> None:
    draft, hunk = await drafts.of(context), context.arguments

    def update() -> None:
        start = draft.next_line if hunk["hunk"] > 1 else 0
        old, new = hunk["old_string"], whole_characters(hunk["new_string"])
        place = Place(start, hunk["below"], hunk["below_again"], hunk["at_end"])
        lines = _lines_of.get(draft)
        if lines is None or lines.text is not draft.text:
            lines = _lines_of[draft] = Lines(draft.text or "")
        draft.next_line, doubt = patch(lines, old, new, place)
        draft.text = lines.text
        if doubt:
            draft.remarks.append(doubt)
            draft.is_guessed = True

    await off_the_loop(update)


async def _delete(context: ToolContext, drafts: Drafts) -> None:
    drafts.last_deleted = None
    draft, host = await drafts.of(context), context.host
    written = expand_path(host, context.agent.workspace, context.arguments["path"])
    folder, name = posixpath.split(written)
    if posixpath.join(await host.resolve(folder), name) != await host.resolve(written):
        raise ToolError("It is a symbolic link. Delete or move it with a command.")
    drafts.last_deleted = draft.moved_from or draft, draft.text or ""
    draft.text = draft.moved_from = None


async def _move_here(context: ToolContext, drafts: Drafts) -> None:
    """The part before has deleted the source, or failed and said why."""
    draft = await drafts.of(context, must_exist=False)
    if draft.text is not None:
        raise ToolError("The file exists. To move another onto it, delete it earlier in the patch.")
    if not drafts.last_deleted:
        return
    source, draft.text = drafts.last_deleted
    draft.encoding = source.encoding
    draft.remarks, draft.is_guessed = source.remarks, source.is_guessed
    if draft.original is None and source.original is not None:
        draft.moved_from = source
