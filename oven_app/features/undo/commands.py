"""`/undo`, `/redo`, `/rewind` and `/diff`."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import partial

import trio
from attrs import asdict

from oven import OvenError, UserMessage
from oven.wording import count, fenced
from oven_app.commands import Choice, Redo, Reply, Undo
from oven_app.errors import CommandError
from oven_app.extensions.api import ExtensionApi
from oven_app.features.undo import report
from oven_app.features.undo.hooks import UndoHooks
from oven_app.features.undo.journal import Journal
from oven_app.features.undo.records import Checkpoint, Reversal, new_step
from oven_app.features.undo.reversing import MAX_LISTED, Outcome, files_by_exchange, reverse
from oven_app.features.undo.snapshots import saving_the_session
from oven_app.features.undo.wording import some_paths
from oven_app.sessions.records import Entry

NOT_LOCAL = "Files are left as they are: on this host, undo covers only the conversation."
_FLAGS = ("--keep", "--force")
_PARTS = {
    "both": "Code and conversation",
    "code": "Code only",
    "conversation": "Conversation only",
}

Marks = Sequence[Checkpoint | Reversal]


class Commands:
    def __init__(self, api: ExtensionApi, hooks: UndoHooks) -> None:
        self._api, self._hooks, self._session = api, hooks, api.session

    async def undo(self, asked: Undo | str) -> Reply:
        options = _options("undo", asked, (*_FLAGS, "--preview"))
        await self._session.load_last_prompt()
        if not (prompts := self._session.timeline.prompts()):
            raise CommandError("There is nothing to undo.")
        entry, prompt = prompts[-1]
        if options.preview:
            outcome = await self._reverse(self._marks_from(entry), options)
            return outcome.reply(_headline("Takes back the last exchange", "restores", outcome))
        outcome = await self._go_back(entry, self._marks_from(entry), options)
        headline = _headline("Took back the last exchange", "restored", outcome)
        return outcome.reply(headline, draft=prompt.typed)

    async def redo(self, asked: Redo | str) -> Reply:
        options = _options("redo", asked)
        with trio.CancelScope(shield=True):
            if unfinished := self._unfinished():
                outcome = await self._reverse([unfinished], options)
                self._session.append(Reversal("", self._workspace, "undo"))
                headline = _headline("Took back the unfinished undo", "restored", outcome)
            elif undone := self._session.timeline.undone:
                last = [mark for mark in _marks(undone[-1]) if _is_undo(mark)][-1:]
                outcome = await self._reverse(last, options)
                self._session.restore()
                await self._api.history_changed("redo")
                headline = _headline("Brought the exchange back", "restored", outcome)
            elif rewinds := self._code_rewinds():
                outcome = await self._reverse(rewinds[-1:], options)
                self._tell_model(outcome, Reversal(outcome.step, self._workspace, "code redo"))
                headline = _headline("Took back the rewind", "restored", outcome)
            else:
                raise CommandError("There is nothing to redo.")
        return outcome.reply(headline)

    async def rewind(self, arguments: str) -> Reply:
        await self._session.load_all_files()
        if not (prompts := self._session.timeline.prompts()):
            raise CommandError("There is no prompt to go back to.")
        if not arguments:
            return await self._pick_prompt(prompts)
        number, *words = arguments.lower().split()
        if not re.fullmatch("[0-9]{1,9}", number) or not 1 <= int(number) <= len(prompts):
            raise CommandError(f"Give a prompt's number, 1 to {len(prompts)}. /rewind lists them.")
        entry, prompt = prompts[int(number) - 1]
        marks = self._marks_from(entry)
        if not words:
            return await self._pick_part(int(number), marks)
        part, options = words[0], _options("rewind", " ".join(words[1:]))
        if part not in _PARTS:
            raise CommandError(f"Say what to restore: /rewind {number} {'|'.join(_PARTS)}.")
        if part == "code":
            with trio.CancelScope(shield=True):
                outcome = await self._reverse_resumably(marks, options)
                self._tell_model(outcome, Reversal(outcome.step, self._workspace, "code"))
            return outcome.reply(_headline("Kept the conversation", "restored", outcome))
        outcome = await self._go_back(entry, marks if part == "both" else None, options)
        headline = _headline(f"Went back to before prompt {number}", "restored", outcome)
        return outcome.reply(headline, draft=prompt.typed)

    async def diff(self, arguments: str) -> Reply:
        _options("diff", arguments, ())
        if not self._hooks.covers_files:
            return Reply("On this host, oven keeps no snapshots to compare.")
        nothing = Reply("This session has changed no files.", data={"files": [], "diff": ""})
        if not self._session.is_written:
            return nothing

        def compare(journal: Journal) -> Reply:
            changes = report.notable(report.net(change for _, change in journal.store.changes()))
            if not changes:
                return nothing
            text = report.patch(journal, changes)
            data = {"files": [change.path for change in changes], "diff": text}
            return Reply(fenced(text, "diff"), markdown=True, data=data)

        return await self._hooks.current().use(compare)

    @property
    def _workspace(self) -> str:
        return self._api.agent.workspace

    def _marks_from(self, first: Entry) -> Marks:
        later = [entry for entry in self._session.timeline.branch if entry.n >= first.n]
        return [mark for mark in _marks(later) if not _is_undo(mark)]

    def _code_rewinds(self) -> list[Reversal]:
        """Those since the last prompt that have not been taken back."""
        prompts = self._session.timeline.prompts()
        stack: list[Reversal] = []
        for mark in self._marks_from(prompts[-1][0]) if prompts else ():
            if isinstance(mark, Reversal):
                stack = [*stack, mark] if mark.kind == "code" else stack[:-1]
        return stack

    def _tell_model(self, outcome: Outcome, reversal: Reversal) -> None:
        if outcome.step:
            self._session.append(reversal)
            names = some_paths(outcome.files, MAX_LISTED)
            self._api.agent.note(f"The user restored other versions of: {names}.", outcome.step)

    async def _go_back(self, entry: Entry, marks: Marks | None, options: Undo) -> Outcome:
        """Files first: if oven is killed in between, the same command finishes the job."""
        with trio.CancelScope(shield=True):
            outcome = Outcome() if marks is None else await self._reverse_resumably(marks, options)
            self._session.append(Reversal(outcome.step, self._workspace, "undo"))
            self._session.rewind(entry.n)
            await self._api.history_changed("undo")
        return outcome

    def _unfinished(self) -> Reversal | None:
        """An undo or rewind since the last prompt that began on the files and was cut short."""
        timeline = self._session.timeline
        since = max([timeline.rewound_at, *(entry.n for entry, _ in timeline.prompts())])
        marks = _marks([entry for entry in timeline.branch if entry.n > since])
        reversals = [mark for mark in marks if isinstance(mark, Reversal)]
        last = reversals[-1] if reversals else None
        return last if last and _is_undo(last) and last.step else None

    async def _reverse_resumably(self, marks: Marks, options: Undo) -> Outcome:
        """All attempts share a step that is saved first, so that redo finds what each replaced."""
        unfinished = self._unfinished()
        attempt = unfinished or Reversal(new_step(), self._workspace, "undo")

        def begin() -> str:
            with saving_the_session():
                trio.from_thread.run_sync(self._session.append, attempt)
            return attempt.step

        outcome = await self._reverse(marks, options, begin)
        return outcome._replace(step=attempt.step) if unfinished else outcome

    async def _reverse(
        self, marks: Marks, options: Undo, begin: Callable[[], str] = new_step
    ) -> Outcome:
        if not self._hooks.covers_files:
            return Outcome(notes=[NOT_LOCAL])
        gaps = [("", mark.gap) for mark in marks if isinstance(mark, Checkpoint) and mark.gap]
        if not (steps := {mark.step for mark in marks if mark.step}):
            return Outcome(notes=report.gap_lines(gaps))
        if self._hooks.is_busy:
            raise CommandError("A subagent is still changing files. Wait for it, or stop it.")
        if elsewhere := {mark.workspace for mark in marks if mark.step} - {self._workspace}:
            folder = min(elsewhere)
            raise CommandError(
                f"Those changes were made in {folder}, not in this folder. Undo them from there, "
                "or take back only the conversation with /rewind."
            )
        try:
            return await self._hooks.current().use(partial(reverse, steps, gaps, options, begin))
        except CommandError:
            raise
        except OvenError as error:
            raise CommandError(
                f"Could not restore the files: {error}. Mend that and try again, or take back "
                "only the conversation with /rewind."
            ) from error

    async def _pick_prompt(self, prompts: list[tuple[Entry, UserMessage]]) -> Reply:
        starts = {entry.n: number for number, (entry, _) in enumerate(prompts, 1)}
        number, exchange_of = 0, dict[str, int]()
        for entry in self._session.timeline.branch:
            number = starts.get(entry.n, number)
            if isinstance(entry.value, Checkpoint) and entry.value.step:
                exchange_of[entry.value.step] = number
        files: dict[int, str] = {}
        if exchange_of and self._hooks.covers_files:
            files = await self._hooks.current().use(partial(files_by_exchange, exchange_of))
        choices = [
            Choice(" ".join(prompt.typed[:80].split()), f"/rewind {n}", files.get(n, "no files"))
            for n, (_, prompt) in enumerate(prompts, 1)
        ]
        return Reply("Go back to before which prompt?", choices=tuple(reversed(choices)))

    async def _pick_part(self, number: int, marks: Marks) -> Reply:
        parts = list(_PARTS)
        try:
            outcome = await self._reverse(marks, Undo(preview=True))
        except CommandError as error:
            outcome, parts = Outcome(notes=[str(error)]), ["conversation"]
        choices = tuple(Choice(_PARTS[part], f"/rewind {number} {part}") for part in parts)
        headline = _headline(f"Goes back to before prompt {number}", "restores", outcome)
        return outcome.reply(headline, choices=choices)


def _marks(entries: Sequence[Entry]) -> Marks:
    return [entry.value for entry in entries if isinstance(entry.value, Checkpoint | Reversal)]


def _is_undo(mark: Checkpoint | Reversal) -> bool:
    return isinstance(mark, Reversal) and mark.kind == "undo"


def _headline(start: str, verb: str, outcome: Outcome) -> str:
    if not outcome.files:
        return f"{start}."
    return f"{start} and {verb} {count(len(outcome.files), 'file')}:"


def _options(name: str, asked: Undo | Redo | str, allowed: Collection[str] = _FLAGS) -> Undo:
    """From a typed command, or from the arguments of a slash command."""
    if not isinstance(asked, str):
        return Undo(**asdict(asked))
    flags = {word.lower().lstrip("-") for word in asked.split()}
    if any(f"--{flag}" not in allowed for flag in flags):
        raise CommandError(f"/{name} takes {', '.join(allowed) or 'no arguments'}; not {asked!r}.")
    return Undo(**dict.fromkeys(flags, True))
