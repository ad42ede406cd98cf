"""Taking back the steps that a session's records name, on behalf of one command."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from oven import OvenError, Question
from oven.jsontext import dumps
from oven.wording import count, fenced
from oven_app.errors import CommandError
from oven_app.extensions.api import ExtensionApi
from oven_app.features.undo import report
from oven_app.features.undo.hooks import UndoHooks
from oven_app.features.undo.records import Checkpoint, Reversal, new_step
from oven_app.features.undo.reversing import (
    MAX_LISTED,
    NeedsAnswer,
    Options,
    Outcome,
    elsewhere,
    reverse,
    without_folders_above,
)
from oven_app.features.undo.wording import readable, some_paths
from oven_app.replies import Reply

NOT_LOCAL = "Files are left as they are: on this host, undo covers only the conversation."
# The answer that loses nothing comes first, where Enter takes it.
LEAVE, TAKE_BACK, CANCEL = "Leave these, undo the rest", "Undo these too", "Change nothing"

Marks = Sequence[Checkpoint | Reversal]


class Reverser:
    def __init__(self, api: ExtensionApi, hooks: UndoHooks) -> None:
        self._api, self._hooks = api, hooks
        self._keep, self._claimed = False, frozenset[str]()  # what the user has answered

    async def asking(self, command: Callable[[], Awaitable[Reply]]) -> Reply:
        """Runs it again once the user has said what to do about the files in the way."""
        try:
            return await command()
        except NeedsAnswer as stop:
            answer = await self._api.ask(_question(stop))
            if answer.text == CANCEL:
                raise CommandError("Nothing was changed.") from None
            if not answer.allow or answer.text not in (LEAVE, TAKE_BACK):
                raise CommandError(str(stop)) from None
            self._keep = answer.text == LEAVE or bool(stop.in_use)
            self._claimed = frozenset(stop.uncertain if answer.text == TAKE_BACK else ())
        return await command()

    async def reverse(
        self, marks: Marks, options: Options, begin: Callable[[], str] = new_step
    ) -> Outcome:
        if not self._hooks.covers_files:
            return Outcome(notes=[NOT_LOCAL])
        gaps = [("", mark.gap) for mark in marks if isinstance(mark, Checkpoint) and mark.gap]
        if not (steps := {mark.step for mark in marks if mark.step}):
            return Outcome(notes=report.gap_lines(gaps))
        if self._hooks.is_busy:
            raise CommandError("A subagent is still changing files. Wait for it, or stop it.")
        # A session file keeps only valid text of a folder's name. The store has it exactly.
        here = dumps(self._api.agent.workspace)
        if others := {m.workspace for m in marks if m.step and dumps(m.workspace) != here}:
            raise elsewhere(others)
        options = options._replace(keep=options.keep or self._keep, claimed=self._claimed)
        try:
            return await self._hooks.current().use(partial(reverse, steps, gaps, options, begin))
        except CommandError:
            raise
        except OvenError as error:
            raise CommandError(
                f"Could not restore the files: {error}. Mend that and try again, or take back "
                "only the conversation with /rewind."
            ) from error


def _question(stop: NeedsAnswer) -> Question:
    paths = without_folders_above(stop.uncertain) or stop.in_use
    lines = [readable(path) for path in paths[:MAX_LISTED]]
    if len(paths) > MAX_LISTED:
        lines.append(f"and {len(paths) - MAX_LISTED:,} more")
    files, body = count(len(paths), "file"), [fenced("\n".join(lines)), *stop.notes]
    if not stop.uncertain:
        title = f"A running program has {files} open for writing, which undo cannot restore."
        return Question(title, (LEAVE, CANCEL), "\n\n".join(body))
    if stop.in_use:
        names = some_paths(stop.in_use, MAX_LISTED)
        body += ["Open in a running program, and left either way:", fenced(names)]
    title = f"{files} changed while a command ran, perhaps not by that command."
    return Question(title, (LEAVE, TAKE_BACK, CANCEL), "\n\n".join(body))
