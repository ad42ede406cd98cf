"""The tools that write and edit files."""

from functools import partial
from typing import TYPE_CHECKING, Any

from attrs import asdict, evolve, frozen

from oven.errors import ToolError
from oven.lazy import lazy
from oven.messages import ToolResult
from oven.schema import InvalidValue
from oven.tooling import Capability, Parts, Tool, ToolContext, tool
from oven.tools.changing import apply, preview
from oven.tools.drafts import Change, Drafts, off_the_loop
from oven.tools.text import RAW_BYTE, SPELLED_BYTE, line_break, whole_characters
from oven.tools.versions import require_seen

if TYPE_CHECKING:
    from oven.tools import replacing
else:
    replacing = lazy("oven.tools.replacing")


async def draft_write(context: ToolContext, drafts: Drafts) -> None:
    draft = await drafts.of(context, must_exist=False)

    def write() -> None:
        before, after = draft.before, whole_characters(context.arguments["content"])
        if RAW_BYTE.search(before) and (SPELLED_BYTE.search(after) or not after.isascii()):
            raise ToolError(
                "The file is not UTF-8; writing it whole would garble it. Edit a part instead."
            )
        if "\r" not in after:  # the model was shown no endings, so it has not chosen any
            mostly_crlf = before.count("\r\n") * 2 > before.count("\n")
            after = after.replace("\n", "\r\n" if mostly_crlf else line_break(before))
        after = after.removeprefix("\ufeff") if draft.encoding.mark else after
        if draft.original and draft.text not in (None, after):
            require_seen(context, draft.original)
        draft.text, draft.is_written_whole = after, True

    await off_the_loop(write)


async def draft_edit(context: ToolContext, drafts: Drafts) -> None:
    draft, arguments = await drafts.of(context), context.arguments

    def edit() -> None:
        old, new = arguments["old_string"], whole_characters(arguments["new_string"])
        change = replacing.replace(draft.text or "", old, new, arguments.get("replace_all", False))
        draft.text = change.text
        if change.times > 1:
            draft.remarks.append(f"Replaced {change.times:,} places.")
        if change.difference:
            draft.remarks.append(change.difference)
            draft.is_guessed = True

    await off_the_loop(edit)


async def _preview_one(change: Change, context: ToolContext) -> str:
    return await preview(change, [context])


@tool(Capability.WRITE, path="path", preview=partial(_preview_one, draft_write))
async def file_write(context: ToolContext, path: str, content: str) -> ToolResult:
    """Create a file, or replace all of one that you have read."""
    return (await apply(draft_write, [context]))[0]


@frozen(kw_only=True)
class Edit:
    path: str = ""
    old_string: str
    new_string: str
    replace_all: bool | None = None


def _split(arguments: dict[str, Any]) -> list[tuple[Tool, dict[str, Any]]]:
    """The call's own `path` and `replace_all` hold for each edit that gives none."""
    if not arguments.get("edits"):
        return []
    own = {name: value for name, value in arguments.items() if name != "edits"}
    edits = [own] if own.get("old_string") or own.get("new_string") else []
    shared = {name: own[name] for name in ("path", "replace_all") if own.get(name)}
    for index, edit in enumerate(arguments["edits"]):
        if not (path := edit.path or own.get("path")):
            raise InvalidValue(f"edits[{index}].path", "is missing")
        given = asdict(edit, filter=lambda _, value: value is not None)
        edits.append(shared | given | {"path": path})
    return [(file_edit, edit) for edit in edits]


@tool(
    Capability.WRITE,
    path="path",
    preview=partial(_preview_one, draft_edit),
    parts=Parts(_split, partial(apply, draft_edit), partial(preview, draft_edit)),
)
async def file_edit(
    context: ToolContext,
    path: str = "",
    old_string: str = "",
    new_string: str = "",
    replace_all: bool = False,
    edits: list[Edit] | None = None,
) -> ToolResult:
    """Replace text in a file. Copy old_string exactly, without line numbers; it must be unique
    unless replace_all. Put several changes, to any files, in edits: they apply in order, all or
    none."""
    return (await apply(draft_edit, [context]))[0]


def _parse_edit(arguments: dict[str, Any], parse: Any = file_edit.parse) -> dict[str, Any]:
    """Without `edits`, nothing may be left out: a missing `new_string` would delete text."""
    parsed: dict[str, Any] = parse(arguments)
    for name in () if parsed.get("edits") else ("path", "old_string", "new_string"):
        if name not in parsed:
            raise InvalidValue(name, "is missing")
    return parsed


file_edit = evolve(file_edit, parse=_parse_edit)
