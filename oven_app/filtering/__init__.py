"""The output filter: a pure function from a command and its output to what the model should read.

This folder imports only itself, by relative names, and light standard modules. A short-lived
process can load it by its path, without the rest of oven.
"""

from .commands import Intent
from .failures import (
    Repeats,
    with_cases_joined,
    with_short_listings,
    with_short_names,
    with_short_prints,
    without_library_frames,
    without_pytest_frames,
    without_repeated_prints,
)
from .lines import Counts, Line, numbered, without_colour, without_repeats
from .noise import Rule, folded, without_noise, without_ruled_out
from .shorten import shortened
from .table import TABLE, Row

__all__ = [
    "MAX_CHARS",
    "MAX_UNKNOWN_CHARS",
    "MIN_SAVING",
    "Filtered",
    "Rule",
    "excerpt",
    "filter_output",
]

MAX_CHARS = 38_000
MAX_UNKNOWN_CHARS = 16_000
MIN_SAVING = 400  # characters; the note on how to recover the original takes about 150

_MAX_FOLDED_CHARS = 4_000_000  # folding holds every line in memory


class Filtered:
    """What is left of an output, and how many lines went for each reason."""

    def __init__(self, text: str, dropped: Counts) -> None:
        self.text = text
        self.dropped = dropped  # empty if `text` is the original; 0 where lines lost only parts

    def with_note(self, recovery: str) -> str:
        """The text to deliver. `recovery` says how to get the original."""
        return f"{self.text}\n{self.note(recovery)}"

    def note(self, recovery: str) -> str:
        counts = ", ".join(
            f"{lines:,} line{'s' if lines > 1 else ''} ({why})"
            for why, lines in self.dropped.items()
            if lines
        )
        what = f"Left out: {counts}" if counts else "Shortened"
        return f"[{what}. Original: {recovery}]"


def filter_output(
    command: str,
    output: str,
    rules: tuple[Rule, ...] = (),
    *,
    is_document: bool = False,
    already_read: str = "",
    is_baseline: bool = False,
) -> Filtered:
    """`is_document` marks text that was asked for as it is. Only its size is limited.

    A failure counts as a repeat if `already_read` has the very same or, in a baseline run, which
    nobody is to debug, one of its kind.
    """
    intent, dropped = Intent(command), Counts()
    # A file that must be cut anyway should lose its noise before anything else.
    is_exact = is_document or (intent.shows_text and len(output) <= MAX_CHARS)
    plain = without_colour(output)
    rows = [
        row
        for row in TABLE
        if intent.runs(row.programs) or (not is_exact and row.is_marked_in(plain))
    ]
    rules = tuple(rule for rule in rules if rule.command in command and not is_document)
    keep = tuple(text for rule in rules for text in rule.keep)

    limit = MAX_CHARS if rows or is_document or intent.shows_text else MAX_UNKNOWN_CHARS
    loses_colour = rows or len(output) > limit
    if is_exact and not rows:
        lines = numbered(output)
    else:
        source = plain if loses_colour else output
        lines = without_repeats(source, dropped, keep, collapse=not is_exact)
    if rows:
        lines = without_noise(lines, rows, dropped, keep)
    for row in rows:
        if row.diagnostic:
            lines = folded(list(lines), row, dropped, keep)
        if row.failure and len(output) <= _MAX_FOLDED_CHARS:
            repeats = Repeats(row.failure, keep, already_read, by_kind=is_baseline)
            lines = repeats.folded(_trimmed(list(lines), row, dropped, keep), dropped)
    if drop := tuple(text for rule in rules for text in rule.drop):
        lines = without_ruled_out(lines, drop, dropped, keep)
    text = "\n".join(shortened(lines, limit, dropped, keep))

    if len(output) <= limit and len(output) - len(text) < MIN_SAVING:
        return Filtered(output, Counts())
    if not dropped and loses_colour and text != output:
        dropped["control codes"] = 0
    return Filtered(text if dropped else output, dropped)


def _trimmed(lines: list[Line], row: Row, dropped: Counts, keep: tuple[str, ...]) -> list[Line]:
    assert row.failure
    if "pytest" in row.programs:
        lines = list(with_short_names(lines, dropped))
        lines = list(with_cases_joined(lines, dropped))
        lines = list(with_short_listings(lines, dropped, keep))
        lines = list(with_short_prints(lines, row.failure, dropped, keep))
        lines = list(without_pytest_frames(lines, dropped))
    if "vitest" in row.programs:
        lines = list(without_repeated_prints(lines, dropped, keep))
    if "vitest" in row.programs or "jest" in row.programs:
        lines = list(without_library_frames(lines, dropped, keep))
    return lines


def excerpt(output: str, limit: int) -> str:
    """Only the size limit, for output whose original is not stored. `limit` is 4,000 or more."""
    if len(output) <= limit:
        return output
    return "\n".join(shortened(numbered(without_colour(output)), limit, Counts(), ()))
