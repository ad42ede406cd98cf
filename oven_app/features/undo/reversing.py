"""The part of the undo commands that works on files. Everything here blocks."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from oven.host.disk import remove_drafts_beside
from oven_app.commands import Choice, Reply, Undo
from oven_app.errors import CommandError
from oven_app.features.undo import report
from oven_app.features.undo.journal import Journal
from oven_app.features.undo.restore import carry_out, plan_reversal
from oven_app.features.undo.tree import Change
from oven_app.features.undo.wording import some_paths

MAX_LISTED = 40
_EXPIRED = "steps whose snapshots are gone"


class Outcome(NamedTuple):
    """What reversing some steps did to the files, or would do."""

    step: str = ""
    files: Sequence[str] = ()
    listing: Sequence[str] = ()
    conflicts: Sequence[str] = ()
    notes: Sequence[str] = ()

    def reply(self, headline: str, *, draft: str = "", choices: tuple[Choice, ...] = ()) -> Reply:
        lines = [headline, *(f"  {line}" for line in self.listing), *self.notes]
        data = {"files": list(self.files), "conflicts": list(self.conflicts)}
        return Reply("\n".join(lines), draft=draft, choices=choices, data=data)


def reverse(
    steps: set[str],
    gaps: list[tuple[str, str]],
    options: Undo,
    begin: Callable[[], str],
    journal: Journal,
) -> Outcome:
    """`begin` is called before any file changes, and names the step that the changes go under."""
    tree, store = journal.tree, journal.store
    made = [change for step, change in store.changes() if step in steps]
    if not options.preview:
        remove_drafts_beside(tree.absolute(change.path) for change in made)
    plan = plan_reversal(tree, store, made, force=options.force)
    gaps = gaps + [(path, reason) for step, path, reason in store.gaps() if step in steps]
    expired = [("", _EXPIRED)] if steps - store.steps() else []
    notes = report.gap_lines(gaps + plan.gaps + expired)
    if plan.conflicts:
        names = some_paths(plan.conflicts)
        if options.preview:
            notes.insert(0, f"It would stop at a conflict. Changed since: {names}.")
        elif options.keep:
            notes.insert(0, f"Left as they are, having changed since: {names}.")
        else:
            way = "" if options.force else ", or --force to overwrite them"
            raise CommandError(
                f"Nothing was changed, because these were changed since by someone else: {names}. "
                f"Add --keep to restore only the other files{way}."
            )
    shown = report.notable(plan.changes)
    listing = report.listing(journal, shown, MAX_LISTED, report.RESTORED)
    step = ""
    if plan.changes and not options.preview:
        carry_out(tree, store, step := begin(), plan.changes)
    return Outcome(step, [change.path for change in shown], listing, plan.conflicts, notes)


def files_by_exchange(exchange_of: dict[str, int], journal: Journal) -> dict[int, str]:
    grouped: dict[int, list[Change]] = {}
    for step, change in journal.store.changes():
        if step in exchange_of:
            grouped.setdefault(exchange_of[step], []).append(change)
    shown = {number: report.notable(report.net(changes)) for number, changes in grouped.items()}
    return {n: ", ".join(report.listing(journal, files, 3)) for n, files in shown.items() if files}
