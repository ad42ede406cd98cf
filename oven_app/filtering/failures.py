"""What test runners say more than once or at needless length: failures, names, prints, stacks."""

import re
from itertools import groupby, pairwise

from .lines import Counts, Line, contains, numbered
from .noise import MAX_NOISE_CHARS
from .shorten import cut_line
from .table import Failure

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

MAX_NAME_CHARS = 160
_MAX_NAME_LINES = 500
_ADDRESS = r"(?<= at )0x[0-9a-f]{6,}"  # an object's; any other may be the value under test
# pytest's, which hold a test's parameters, or any message that was given to a subtest.
_NAME_OPENS = r"(?:SUB[A-Z]+|_+ [\w.]+ )[\[(]"
_NAME = r"(?s)((?:_+ [\w.]+ ?|[A-Z]+ \S+::\w+|SUB[A-Z]+)[\[(])(.*?)([\])](?: _+| \S+::.*| - .*|))"
_LISTED = r"((?:FAILED|ERROR) \S+::\w+)(\[.*?\])(?: - (.*))?"
_LISTED_LINES = 10
_MAX_PRINTED_CHARS = 1_000
_DEF = r" +(?:async )?def .*"
_PYTEST_FRAME = r"\S*site-packages/(?:_pytest|pluggy)/\S+:\d+: in \S+"
_LIBRARY_FRAME = r" +(?:at|❯) .*(?:node_modules/|\bnode:)\S+:\d+:\d+\)?"
_STUB = r".{0,16}\.\.\."  # all that the terminal's width left of a message


class Repeats:
    """Two failures are of one kind if the same type of error arose in the same place.

    A repeat keeps its name, its error line, and each passage that the last of its kind did not
    have, but for source code. One that is as `already_read` last spelled it out repeats itself;
    `by_kind`, any of its kind there will do.
    """

    def __init__(
        self, form: Failure, keep: tuple[str, ...], already_read: str, *, by_kind: bool
    ) -> None:
        self._form, self._keep = form, keep
        self._read: dict[str, list[str]] = {}  # the texts, by heading
        self._last: dict[tuple[str, str], set[str]] = {}  # the passages, by kind
        for block in self._blocks(list(numbered(already_read))):
            if _is(form.heading, block[0][1]):
                self._read.setdefault(block[0][1], []).append(_text_of(block))
                if by_kind:
                    self._without_known(block)

    def folded(self, lines: list[Line], dropped: Counts) -> "Iterator[Line]":
        for block in self._blocks(lines):
            kept, why = block, "repeated failures"
            if _is(self._form.heading, block[0][1]):
                kept = self._without_known(block)
                if read := self._read.get(block[0][1]):
                    # Only the latest counts: one that comes back would pass for its successor.
                    brief = self._without_known(block)
                    folded = _text_of(brief)
                    if [text for text in read if text != folded][-1:] == [_text_of(kept)]:
                        kept, why = brief, "failures as in an earlier run"
            if len(kept) < len(block):
                dropped[why] += len(block) - len(kept)
            yield from kept

    def _blocks(self, lines: list[Line]) -> list[list[Line]]:
        edges = [at for at, (_, line) in enumerate(lines) if _is(self._form.edge, line)]
        return [lines[start:end] for start, end in pairwise([0, *edges, len(lines)]) if end > start]

    def _without_known(self, block: list[Line]) -> list[Line]:
        form, places, error, passages = self._form, [], None, [[block[0]]]
        is_printed, is_open = False, False
        for number, line in block[1:]:
            is_printed = is_printed or _is(form.printed, line)
            if not line.strip() or (not is_printed and _is(form.source, line)):
                is_open = False
                continue
            is_place = not is_printed and _is(form.place, line)
            if is_place:
                places.append(line)
            elif not (error or is_printed) and re.match(form.error, line):
                error, is_open = (number, line), False
            if is_place or not is_open:
                passages.append([])
            passages[-1].append((number, line))
            is_open = form.place_has_source or not is_place
        if not (places and error):
            return block
        kind = places[form.innermost], re.sub(r"^E ", "", error[1]).split()[0]
        texts = list(map(_text_of, passages))
        known, self._last[kind] = self._last.get(kind), set(texts)
        if known is None:
            return block
        kept = {block[0], error, *(line for line in block if contains(line[1], self._keep))}
        for passage, text in zip(passages, texts, strict=True):
            kept.update(() if text in known else passage)
        return sorted(kept)


def _text_of(lines: list[Line]) -> str:
    return re.sub(_ADDRESS, "", "\n".join(line for _, line in lines))


def _is(pattern: str, line: str) -> bool:
    return len(line) <= MAX_NOISE_CHARS and bool(re.fullmatch(pattern, line))


def with_short_names(lines: list[Line], dropped: Counts) -> "Iterator[Line]":
    at = 0
    while at < len(lines):
        (number, line), length = lines[at], 1
        if re.match(_NAME_OPENS, line) and not re.fullmatch(_NAME, line):
            for more, (_, last) in enumerate(lines[at + 1 : at + _MAX_NAME_LINES], 2):
                if re.match(rf"{_NAME_OPENS}|_+ .* _+$|E  |=+ ", last):
                    break
                if re.search(r"[\])] (?:_+$|\S+::)", last):
                    line, length = "\n".join(text for _, text in lines[at : at + more]), more
                    break
        is_long = length > 1 or len(line) > MAX_NAME_CHARS
        if is_long and (parts := re.fullmatch(_NAME, line)):
            name = " ".join(parts[2].split())
            if len(name) > MAX_NAME_CHARS:
                name = f"{name[: MAX_NAME_CHARS - 40]}…{name[-40:]}"
            if name != parts[2]:
                line = parts[1] + name + parts[3]
                dropped["long test names"] += length - 1
        yield number, line
        at += length


def with_short_listings(
    lines: list[Line], dropped: Counts, keep: tuple[str, ...]
) -> "Iterator[Line]":
    """pytest lists a function from its first line to the one that failed. The ends say enough."""
    run: list[Line] = []
    for line in lines:
        if line[1].startswith("    "):
            run.append(line)
            continue
        if line[1].startswith(">   ") and len(run) > 2 * _LISTED_LINES:
            head = next((at for at, (_, text) in enumerate(run) if _is(_DEF, text)), len(run)) + 1
            if (cut := run[head:-_LISTED_LINES]) and not any(contains(t, keep) for _, t in cut):
                run[head:-_LISTED_LINES] = [(cut[-1][0], "    [...]")]
                dropped["source code"] += len(cut)
        yield from (*run, line)
        run = []
    yield from run


def with_short_prints(
    lines: list[Line], form: Failure, dropped: Counts, keep: tuple[str, ...]
) -> "Iterator[Line]":
    """A failed test often prints all that it compares, while its error shows the difference."""
    is_printed = False
    for number, line in lines:
        is_printed = _is(form.printed, line) or (is_printed and not _is(form.edge, line))
        if is_printed and len(line) > _MAX_PRINTED_CHARS and not contains(line, keep):
            line = cut_line(line, _MAX_PRINTED_CHARS // 2)
            dropped["long printed lines"] += 0
        yield number, line


def without_pytest_frames(lines: list[Line], dropped: Counts) -> "Iterator[Line]":
    """pytest hides its own frames from a test's failure, but not from an error in collecting."""
    is_own = False
    for line in lines:
        is_own = _is(_PYTEST_FRAME, line[1]) or (is_own and line[1].startswith("    "))
        if is_own:
            dropped["library frames"] += 1
        else:
            yield line


def without_library_frames(
    lines: list[Line], dropped: Counts, keep: tuple[str, ...]
) -> "Iterator[Line]":
    """Of a run of stack frames in Node or its packages, the innermost stays."""
    for is_library, group in groupby(lines, lambda line: _is(_LIBRARY_FRAME, line[1])):
        run = list(group)
        if is_library and run[2:] and not any(contains(text, keep) for _, text in run):
            dropped["library frames"] += len(run) - 1
            del run[1:]
        yield from run


def with_cases_joined(lines: list[Line], dropped: Counts) -> "Iterator[Line]":
    """In pytest's summary, the cases of one test that have the same message share a line."""

    def test_and_message(line: Line) -> object:
        if len(line[1]) > MAX_NOISE_CHARS or not (match := re.fullmatch(_LISTED, line[1])):
            return line
        return match[1], "" if _is(_STUB, match[3] or "...") else match[3]

    for _, group in groupby(lines, test_and_message):
        first, *others = group
        yield first
        if others:
            cases = (re.sub(_LISTED + "$", r"\2", line) for _, line in others)
            yield others[-1][0], f"[Likewise: {' '.join(cases)}]"
            dropped["repeated failures"] += len(others) - 1


def without_repeated_prints(
    lines: list[Line], dropped: Counts, keep: tuple[str, ...]
) -> "Iterator[Line]":
    """Of a Vitest run that passed. Each text stays once: someone may have printed it to see it."""
    has_passed = any(_is(r" Test Files  \d+ passed.*", line) for _, line in lines)
    seen: set[str] = set()
    at = 0
    while at < len(lines):
        start, at = at, at + 1
        if has_passed and lines[start][1].startswith(("stdout | ", "stderr | ")):
            while at < len(lines) and lines[at - 1][1]:
                at += 1
            text = "\n".join(line for _, line in lines[start + 1 : at])
            if text in seen and not any(contains(line, keep) for _, line in lines[start:at]):
                dropped["repeated prints"] += at - start
                continue
            seen.add(text)
        yield from lines[start:at]
