"""Applying the table's rows and the user's rules to lines."""

import re

from .lines import Counts, Line, contains, trouble_pattern
from .table import Row

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

MAX_NOISE_CHARS = 1_000  # a longer line is never noise, which also bounds the patterns' work
_MAX_HELD_LINES = 10_000


class Rule:
    """The user's plain-text rule, for the commands that contain `command`."""

    def __init__(
        self, command: str = "", drop: tuple[str, ...] = (), keep: tuple[str, ...] = ()
    ) -> None:
        self.command, self.drop, self.keep = command, drop, keep


def without_noise(
    lines: "Iterable[Line]", rows: list[Row], dropped: Counts, keep: tuple[str, ...]
) -> "Iterator[Line]":
    # Lines wait here for as long as one of them may still turn out to be noise.
    held: dict[int, str] = {}
    undecided: dict[object, int] = {}  # their numbers, by test name or, for steps, by row
    with_output: set[str | None] = set()  # the tests whose start and end frame what they printed
    started: str | None = None  # by the line above

    def drop(number: int | None, row: Row) -> None:
        if number in held:
            del held[number]
            dropped[row.name] += 1

    above = 0
    for number, line, kind, row in _classified(lines, rows, keep):
        held[number] = line
        if started and not kind and line.startswith(" "):
            undecided.pop(started, None)
            with_output.add(started)
        started = None
        if kind == "noise":
            name = _test_name(row, line) if undecided or with_output else None
            drop(undecided.pop(name, None), row)
            if name not in with_output:
                drop(number, row)
        elif kind == "second":
            drop(above, row)
            drop(number, row)
        elif kind in ("step", "start"):
            started = _test_name(row, line) if kind == "start" else None
            drop(undecided.get(started or row), row)
            undecided[started or row] = number
        if held and kind != "first" and (not undecided or len(held) > _MAX_HELD_LINES):
            yield from held.items()
            held.clear()
            undecided.clear()
        above = number
    yield from held.items()


def _classified(
    lines: "Iterable[Line]", rows: list[Row], keep: tuple[str, ...]
) -> "Iterator[tuple[int, str, str | None, Row]]":
    """Each line with the kind of noise that it is or may be, if any, and the row that says so."""
    readers = [(row, re.compile(_kinds(row)).fullmatch) for row in rows]
    report_ends: re.Pattern[str] | None = None
    kind, row = None, rows[0]
    for number, line in lines:
        above, kind = kind, None
        can_be_read = len(line) <= MAX_NOISE_CHARS
        if report_ends and can_be_read and report_ends.fullmatch(line):
            report_ends = None
        if above == "first" and can_be_read and re.fullmatch(row.second, line):
            kind = "second"
        elif can_be_read and not report_ends:
            for each, read in readers:
                if match := read(line):
                    kind, row = match.lastgroup, each
                    break
        if kind == "report":
            report_ends = re.compile(row.report_ends)
        elif keep and contains(line, keep):
            kind = None
        yield number, line, kind, row


def _kinds(row: Row) -> str:
    kinds = {
        "noise": row.noise,
        "report": row.report_begins,
        "step": row.step,
        "start": row.start,
        "first": row.first,
    }
    return "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in kinds.items())


def _test_name(row: Row, line: str) -> str | None:
    name = re.search(row.test_name, line)
    return name[0] if name else None


def folded(lines: list[Line], row: Row, dropped: Counts, keep: tuple[str, ...]) -> "Iterator[Line]":
    """Each diagnostic once, followed by all the other places where it occurs."""
    assert row.diagnostic
    heading, source = map(re.compile, row.diagnostic)
    places: dict[str, dict[str, list[str]]] = {}  # by message, then by file
    blocks: list[tuple[list[Line], str]] = []
    at = 0
    while at < len(lines):
        first, line = at, lines[at][1]
        at += 1
        if len(line) > MAX_NOISE_CHARS or not (match := heading.fullmatch(line)):
            blocks.append((lines[first:at], ""))
            continue
        while at < len(lines) and lines[at][1].startswith("  "):  # the explanation
            at += 1
        message = "\n".join([match["message"], *(text for _, text in lines[first + 1 : at])])
        if source.fullmatch("\n".join(text for _, text in lines[at : at + 4])):
            at += 4
        block = lines[first:at]
        if message in places and not any(contains(text, keep) for _, text in block):
            places[message].setdefault(match["file"], []).append(match["place"])
            dropped[row.name] += len(block)
        else:
            blocks.append((block, "" if message in places else message))
            places.setdefault(message, {})
    for block, message in blocks:
        yield from block
        if others := places.get(message):
            listed = "; ".join(f"{file} {' '.join(where)}" for file, where in others.items())
            yield block[-1][0], f"[The same error at {listed}]"


def without_ruled_out(
    lines: "Iterable[Line]", drop: tuple[str, ...], dropped: Counts, keep: tuple[str, ...]
) -> "Iterator[Line]":
    """A line that speaks of an error or a warning goes only for a text that does so too."""
    trouble = trouble_pattern().search
    drop_trouble = tuple(text for text in drop if trouble(text.lower()))
    for number, line in lines:
        if (
            contains(line, drop)
            and not contains(line, keep)
            and (not trouble(line.lower()) or contains(line, drop_trouble))
        ):
            dropped["by the user's rules"] += 1
        else:
            yield number, line
