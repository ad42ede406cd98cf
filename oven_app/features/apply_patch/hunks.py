"""Finding a hunk, which has no line numbers, and putting its new lines there."""

from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

from oven.errors import ToolError
from oven.tools import replacing
from oven.tools.drafts import NoMatch
from oven.tools.text import has_raw_bytes, split_lines
from oven.tools.typography import plain
from oven_app.features.apply_patch.lines import Form, Lines

# Ever looser ways to compare lines, and what to tell the model of each.
_FORMS: tuple[tuple[Form, str], ...] = (
    (lambda line: line.rstrip("\r\n"), ""),
    (str.rstrip, ""),
    (lambda line: plain(line).rstrip(), replacing.OTHER_TYPOGRAPHY),
    (replacing.loosest, replacing.OTHER_WHITESPACE),
)


class Place(NamedTuple):
    """What a hunk says of where it belongs."""

    start: int  # the line after the hunk before it
    below: list[str]  # lines to find first, one after the other
    below_again: bool  # the hunk before it named the same lines
    at_end: bool


class Patched(NamedTuple):
    next_line: int
    doubt: str  # a sentence, if the model may not have meant this


def patch(lines: Lines, old: str, new: str, place: Place) -> Patched:
    """Takes the first match from the hunk's place on, or else the only one in the file."""
    if has_raw_bytes(lines.text):
        old, new = replacing.in_unknown_encoding(lines.text, old, new)
    wanted = split_lines(old, "\n")
    try:
        place = place._replace(start=_start(lines, place))
    except NoMatch:
        if not wanted or len(_matches(lines, wanted, 0)[0]) != 1:
            raise
    if wanted:
        at, doubt = _find(lines, wanted, place)
    else:
        at, doubt = place.start + 1 if place.below and not place.at_end else len(lines.all), ""
    found = lines.all[at : at + len(wanted)]
    indent: Callable[[str], str] | None = replacing.unchanged
    if doubt == replacing.OTHER_WHITESPACE:
        indent = replacing.reindenter(wanted, found, lines.all)
    if indent is None:
        raise _not_found(lines, wanted)
    if found:
        middle = replacing.merge(found, old, new, lines.ending, indent)
    else:
        middle = new.replace("\n", lines.ending)
    lines.replace(at, at + len(wanted), middle)
    return Patched(at + new.count("\n"), doubt)


def _start(lines: Lines, place: Place) -> int:
    at = earliest = place.start
    for wanted in replacing.stripped(place.below):
        at = _line_of(lines, wanted, earliest)
        earliest = at + 1
    return max(at, place.start) if place.below_again else at


def _line_of(lines: Lines, wanted: str, earliest: int) -> int:
    """The next line that is that text, or else the last. Failing both, one that begins with it."""
    for at in lines.find([wanted], replacing.loosest, earliest):
        return at
    if hits := list(lines.find([wanted], replacing.loosest, 0)):
        return hits[-1]
    bare = lines.in_form(replacing.loosest)
    for at in chain(range(earliest, len(bare)), reversed(range(len(bare)))):
        if bare[at].startswith(wanted):
            return at
    raise NoMatch("The line after @@ is not in the file.", replacing.nearest(lines.all, [wanted]))


def _find(lines: Lines, wanted: list[str], place: Place) -> tuple[int, str]:
    last = max(len(lines.all) - len(wanted), 0)
    places, doubt = _matches(lines, wanted, last) if place.at_end else ([], "")
    if places:
        return places[0], doubt
    places, doubt = _matches(lines, wanted, place.start)
    if places and not doubt:
        if len(places) > 1 and not place.below:
            doubt = f"A hunk matched {len(places):,} places; the first was taken."
        return places[0], doubt
    if not (places and place.below):  # an exact match further up beats a loose one
        places, doubt = _matches(lines, wanted, 0)
    if not places:
        raise _not_found(lines, wanted)
    if len(places) > 1:
        numbers = ", ".join(str(place + 1) for place in places[:10])
        raise ToolError(
            f"The hunk could mean any of the lines {numbers}. "
            "Copy more lines around it exactly, and give hunks in the file's order."
        )
    return places[0], doubt


def _matches(lines: Lines, wanted: list[str], start: int) -> tuple[list[int], str]:
    for form, doubt in _FORMS:
        if places := list(lines.find(wanted, form, start)):
            return places, doubt
    return [], ""


def _not_found(lines: Lines, wanted: list[str]) -> ToolError:
    return NoMatch("The hunk's lines are not in the file.", replacing.nearest(lines.all, wanted))
