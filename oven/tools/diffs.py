"""Line diffs in time that grows with the file, not with its square."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from difflib import Match, SequenceMatcher
from typing import NamedTuple

from oven.tools.text import shown, split_lines

MAX_DIFF_CHARS = 200_000
_MAX_PAIRS = 10_000  # of lines that difflib, which is cubic at worst, may compare at once


class Diff(NamedTuple):
    text: str
    added: int
    removed: int
    places: list[range]  # the changed lines of the new text, from 0


class LineMatcher(SequenceMatcher[str]):
    """Aligns on the lines that occur once on each side; difflib gets only the small gaps."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        runs: list[list[int]] = []
        for i, j, size in _align(self._old, self._new):
            if runs and (runs[-1][0] + runs[-1][2], runs[-1][1] + runs[-1][2]) == (i, j):
                runs[-1][2] += size
            elif size:
                runs.append([i, j, size])
        return [*map(Match._make, runs), Match(len(self._old), len(self._new), 0)]


def unified(name: str, before: str, after: str, heading: str = "") -> Diff:
    """The counts are exact even where the text is cut. `heading` says what lines cannot show."""
    old, new = split_lines(before), split_lines(after)
    rows, added, removed = [f"--- a/{name}", f"+++ b/{name}"], 0, 0
    rows += [f"\\ {heading}"] if heading else []
    places = []
    for hunk in LineMatcher(old, new).get_grouped_opcodes():
        first, last = hunk[0], hunk[-1]
        rows.append(f"@@ -{_range(first[1], last[2])} +{_range(first[3], last[4])} @@")
        for tag, i1, i2, j1, j2 in hunk:
            if tag == "equal":
                rows += _rows(" ", old[i1:i2])
            else:
                rows += _rows("-", old[i1:i2]) + _rows("+", new[j1:j2])
                added, removed = added + j2 - j1, removed + i2 - i1
                places.append(range(j1, j2))
    text = "\n".join(rows) + "\n" if added or removed or heading else ""
    if len(text) > MAX_DIFF_CHARS:
        text = text[:MAX_DIFF_CHARS] + "\n\\ The rest of the diff is left out\n"
    return Diff(shown(text), added, removed, places)


def _range(start: int, stop: int) -> str:
    return f"{start + (stop > start)},{stop - start}"


def _rows(sign: str, lines: list[str]) -> list[str]:
    rows = [sign + line.rstrip("\r\n") for line in lines]
    if lines and not lines[-1].endswith(("\n", "\r")):
        rows.append("\\ No newline at end of file")
    return rows


def _align(old: list[str], new: list[str], anchored: bool = False) -> Iterator[tuple[int, ...]]:
    """Runs of equal lines: start in `old`, start in `new`, length."""
    shorter = min(len(old), len(new))
    head = next((n for n in range(shorter) if old[n] != new[n]), shorter)
    tail = next((n for n in range(shorter - head) if old[~n] != new[~n]), shorter - head)
    a, b = old[head : len(old) - tail], new[head : len(new) - tail]
    yield 0, 0, head
    if a and b:
        yield from ((head + i, head + j, size) for i, j, size in _align_middle(a, b, anchored))
    yield len(old) - tail, len(new) - tail, tail


def _align_middle(a: list[str], b: list[str], anchored: bool) -> Iterator[tuple[int, ...]]:
    if len(a) * len(b) <= _MAX_PAIRS:
        yield from SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks()
    elif not anchored:
        i = j = 0
        for next_i, next_j in [*_anchors(a, b), (len(a), len(b))]:
            if next_i > i and next_j > j:
                gap = _align(a[i:next_i], b[j:next_j], anchored=True)
                yield from ((i + x, j + y, size) for x, y, size in gap)
            yield next_i, next_j, int(next_i < len(a))
            i, j = next_i + 1, next_j + 1
    elif len(a) == len(b):
        yield from ((n, n, 1) for n in range(len(a)) if a[n] == b[n])


def _anchors(a: list[str], b: list[str]) -> list[tuple[int, int]]:
    """The longest sequence of unique lines that is in the same order on both sides."""
    in_a, in_b = Counter(a), Counter(b)
    places = {line: j for j, line in enumerate(b) if in_a[line] == in_b[line] == 1}
    pairs = [(i, places[line]) for i, line in enumerate(a) if line in places]
    ends: list[int] = []  # the lowest place in `b` at which a sequence of each length ends
    lengths = []
    for _, j in pairs:
        length = bisect_left(ends, j)
        ends[length : length + 1] = [j]
        lengths.append(length)
    chain: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - 1 - len(chain):
            chain.append(pair)
    return chain[::-1]
