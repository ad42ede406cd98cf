"""From calls to drafts, and from drafts to a diff for an approval or to results."""

from typing import TYPE_CHECKING

from attrs import evolve

from oven.errors import BadCall, ToolError, advice_in, explain
from oven.host.edit_lock import locked_for_edit
from oven.host.protocol import is_local
from oven.host.unchanged import ChangedMeanwhile, expecting_unchanged
from oven.lazy import lazy
from oven.messages import ToolResult
from oven.tooling import ToolContext
from oven.tools.drafts import Change, Draft, Drafts, NoMatch, off_the_loop
from oven.tools.text import shown, split_lines
from oven.tools.versions import version
from oven.wording import some_of

if TYPE_CHECKING:
    from oven.tools import diffs, saving
else:
    diffs, saving = lazy("oven.tools.diffs"), lazy("oven.tools.saving")

MAX_SHOWN_LINES = 40
_MAX_RACES = 20
READ_AGAIN = "Read the file again."
SEND_AGAIN = " Mend those, and send them all again."


async def preview(change: Change, contexts: list[ToolContext]) -> str:
    """Raises if the change would fail, as that is not worth a question.

    The error quotes no file: nobody has allowed the call, and no wrapper masks the text.
    """
    _, results = await _plan(change, contexts, may_quote=False)
    if any(result.is_error for result in results):
        raise BadCall("\n".join(filter(None, (result.text for result in results))))
    return "".join(result.diff for result in results)


async def apply(change: Change, contexts: list[ToolContext]) -> list[ToolResult]:
    """A result for each context. What became of a file is in the last one that names it."""
    paths = [each.path for each in contexts if each.path and is_local(each.host)]
    if paths:
        async with locked_for_edit(*paths):
            return await _plan_and_save(change, contexts, paths)
    # A distant file is not locked between round trips, so whoever loses a race plans again.
    lost: list[ChangedMeanwhile] = []
    while len(lost) < _MAX_RACES:
        try:
            results = await _plan_and_save(change, contexts, [])
        except ChangedMeanwhile as error:
            lost.append(error)
            continue
        if lost and any(result.is_error for result in results):
            break  # the race is the real cause
        return results
    raise lost[0]


async def _plan_and_save(
    change: Change, contexts: list[ToolContext], local_paths: list[str]
) -> list[ToolResult]:
    with expecting_unchanged(local_paths):
        drafts, results = await _plan(change, contexts, may_quote=True)
        await saving.save(drafts)
    return results


async def _plan(
    change: Change, contexts: list[ToolContext], *, may_quote: bool
) -> tuple[list[Draft], list[ToolResult]]:
    drafts, failures = Drafts(), dict[int, str]()
    for index, context in enumerate(contexts):
        try:
            await change(context, drafts)
        except NoMatch as error:
            advice = error.excerpt if may_quote and error.excerpt else READ_AGAIN
            failures[index] = f"{error} {advice}"
        except (ToolError, OSError) as error:
            failures[index] = explain(error)
    if failures:
        return [], _failed(contexts, failures)
    results = [ToolResult("")] * len(contexts)

    moved = {draft.moved_from for draft in drafts.by_path.values()}

    def finish() -> None:
        for path, index in {each.path: index for index, each in enumerate(contexts)}.items():
            draft = drafts.by_path[path or ""]
            draft.data = None if draft.text is None else draft.encoding.encode(draft.text)
            if draft.data is not None or (draft.original is not None and draft not in moved):
                results[index] = _describe(draft)

    await off_the_loop(finish)
    return list(drafts.by_path.values()), results


def _failed(contexts: list[ToolContext], failures: dict[int, str]) -> list[ToolResult]:
    texts = [failures.get(index, "") for index in range(len(contexts))]
    if len(contexts) > 1:
        for index, failure in failures.items():
            texts[index] = f"Edit {index + 1}, {contexts[index].arguments['path']}: {failure}"
        failed = f"{len(failures)} of {len(contexts)} edits failed"
        texts[-1] += f"\nNothing was changed: {failed}.{SEND_AGAIN}"
    return [
        ToolResult(text, is_error=True).setting_aside(advice_in(failures.get(n, "")), SEND_AGAIN)
        for n, text in enumerate(texts)
    ]


def _describe(draft: Draft) -> ToolResult:
    source = draft.moved_from or draft
    before = "" if draft.text is None and "\0" in source.before else source.before
    if draft.text is None:
        verb, heading = "Deleted", "Deleted"
    elif draft.moved_from:
        verb, heading = f"Moved {source.name} to", f"Moved from {source.name}"
    elif draft.original is None:
        verb, heading = "Created", ""
    else:
        verb, heading = "Wrote" if draft.is_written_whole else "Edited", ""
    diff = diffs.unified(draft.name, before, draft.text or "", heading)
    summary = f"+{diff.added} -{diff.removed}"
    result = ToolResult(f"{verb} {draft.name} ({summary}).", summary=summary, diff=diff.text)
    if draft.data is None:
        return result
    if draft.is_written_whole:
        return evolve(result, details=version(draft.context, draft.data))
    text = " ".join([result.text, *dict.fromkeys(draft.remarks), _places(draft, diff.places)])
    details = version(draft.context, draft.data, edited_from=source.original or b"")
    return evolve(result, text=text.rstrip(" "), details=details)


def _places(draft: Draft, places: list[range]) -> str:
    """Where the changes are now and, unless the model knows it, what they are."""
    numbers = [number for place in places for number in place]
    if draft.is_guessed and numbers:
        lines = split_lines(draft.text or "")
        rows = [f"{n + 1}\t{lines[n][:300]}".rstrip("\r\n") for n in numbers[:MAX_SHOWN_LINES]]
        more = ["…"] if len(numbers) > MAX_SHOWN_LINES else []
        return shown("\n".join(["It now reads:", *rows, *more]))
    spans = [f"{p.start + 1}-{p.stop}" if len(p) > 1 else str(p.stop) for p in places if p]
    return f"Now line{'s' if len(numbers) > 1 else ''} {some_of(spans, 10)}." if spans else ""
