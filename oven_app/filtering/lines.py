"""Output as numbered lines, and the noise that any program can make."""

import re
from itertools import chain, groupby

TYPE_CHECKING = False  # `typing` and `collections.abc` would slow a short-lived process
if TYPE_CHECKING:
    from collections.abc import Iterator

Line = tuple[int, str]  # with its number in the original

MIN_RUN = 4
# Work goes block by block, so that memory stays flat and other threads get their turn.
_BLOCK_CHARS = 1 << 16
_FLOOD_LINES = 200_000
_COLOUR = r"\x1b\[[0-9;:?]*[A-Za-z]"
_PROGRESS = r"\d ?%|(?<![\d/])\d+ ?/ ?\d+(?![\d/])|[━█▓░\u2800-\u28ff]|^\W*$"
# The machine's own failures, which tools often report without any word for an error.
EXHAUSTED = (
    r"no space left|enospc|disk (?:is )?full|quota exceeded|out of memory|too many open files"
    r"|read-only file system|core dumped"
)
_ERROR = (
    r"error(?<!_error)s?\b|exception\b|fatal\b|panic"
    r"|fail(?:(?<!\wfail)|(?<=\dmfail))(?:ed|ures?|s|ing)?\b"  # a colour code ends in "m"
    r"|traceback|assertion|denied\b|refused\b|not found\b|no such |not ok\b|cannot |err!"
    r"|segmentation fault|timed out\b|abort|killed\b|critical\b|undefined reference|[✕✗✘⨯×❌●]"
    r"|^e   "  # pytest's explanation of a failure
    rf"|{EXHAUSTED}|could not |couldn't |can't |unable to |expected\b|mismatch|crash|invalid "
)
_WARNING = r"warn(?:ing)?s?\b|deprecat"


class Counts(dict[str, int]):
    """Dropped lines, by the reason."""

    def __missing__(self, reason: str) -> int:
        return 0


def trouble_pattern() -> re.Pattern[str]:
    """Finds the words of an error or a warning in lower-case text."""
    return re.compile(f"{_ERROR}|{_WARNING}")


def error_pattern() -> re.Pattern[str]:
    return re.compile(_ERROR)


def find(pattern: re.Pattern[str], line: str, start: int = 0) -> int:
    """The position of the first match in the lower-case line, or -1."""
    while start < len(line):
        # The overlap is for a word that straddles two blocks.
        if match := pattern.search(line[start : start + _BLOCK_CHARS + 32].lower()):
            return start + match.start()
        start += _BLOCK_CHARS
    return -1


def contains(line: str, texts: tuple[str, ...]) -> bool:
    return any(text in line for text in texts)


def without_colour(output: str) -> str:
    if "\x1b" not in output:
        return output
    return "\n".join(re.sub(_COLOUR, "", block) for block in _blocks(output))


def numbered(output: str) -> "Iterator[Line]":
    return enumerate(_split(output), 1)


def without_repeats(
    output: str, dropped: Counts, keep: tuple[str, ...], *, collapse: bool
) -> "Iterator[Line]":
    """A redrawn line keeps its last state. With `collapse`, a run becomes one line and a count."""
    number = 1
    is_flood = collapse and output.count("\n") > _FLOOD_LINES
    for line, run in groupby(_thinned(output) if is_flood else _split(output)):
        length = sum(1 for _ in run)
        if isinstance(line, int):
            dropped["repeated"] += line * length
            number += line * length
            yield number - 1, f"[{line * length:,} more lines like those above]"
            continue
        if "\r" in line:
            line = _last_drawn(line, dropped, keep, length)
        if length == 1:
            yield number, line
        elif collapse and length >= MIN_RUN and length * (len(line) + 1) > 120 + len(line):
            dropped["repeated"] += length - 1
            yield number, line
            yield number + length - 1, f"[The line above, {length:,} times in all]"
        else:
            yield from ((each, line) for each in range(number, number + length))
        number += length


def _last_drawn(line: str, dropped: Counts, keep: tuple[str, ...], times: int) -> str:
    *earlier, last = line.rstrip("\r").split("\r")
    if not earlier:
        return last
    progress, trouble = re.compile(_PROGRESS), trouble_pattern()
    kept = [
        frame
        for frame in earlier
        if not progress.search(frame) or trouble.search(frame.lower()) or contains(frame, keep)
    ]
    if len(kept) < len(earlier):
        dropped["redrawn"] += (len(earlier) - len(kept)) * times
    return "\r".join([*kept, last])


def _split(output: str) -> "Iterator[str]":
    return chain.from_iterable(block.split("\n") for block in _blocks(output))


def _thinned(output: str) -> "Iterator[str | int]":
    """Blocks that only mix the lines of the one before give way to their number of lines."""
    before: set[str] = set()
    skipped = 0
    for block in _blocks(output):
        lines = block.split("\n")
        # A run of one line is counted exactly, and the last block, which is shorter, is the end.
        if (distinct := set(lines)) == before and len(distinct) > 1 and len(block) >= _BLOCK_CHARS:
            skipped += len(lines)
            continue
        if skipped:
            yield skipped
        yield from lines
        before, skipped = distinct, 0
    if skipped:
        yield skipped


def _blocks(output: str) -> "Iterator[str]":
    """Joined with newlines, they are the output."""
    start = 0
    while (end := output.find("\n", start + _BLOCK_CHARS)) >= 0:
        yield output[start:end]
        start = end + 1
    yield output[start:]
