"""Output over the size limit keeps its head, its tail, and its errors with their context."""

import re
from itertools import chain, islice

from .lines import Counts, Line, contains, error_pattern, find, trouble_pattern

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

OVER_THE_LIMIT = "over the size limit"
BEFORE, AFTER = 2, 5  # lines of context
MAX_ALIKE = 3  # errors that differ only in their numbers must not crowd out the others
_CONTEXT_WIDTH = 400
_MARKER_CHARS = 50
_BATCH_LINES = 1_000

_Find = tuple[int, dict[int, Line]]  # a line's position, and the lines around it by theirs


def shortened(
    lines: "Iterator[Line]", limit: int, dropped: Counts, keep: tuple[str, ...]
) -> list[str]:
    """Markers name the gaps by their line numbers in the original."""
    first = _take(lines, limit + 2)
    if _size(first) <= limit + 1:
        return [text for _, text in first]

    # From here on a line is known by its position, as a line that the filter added has no number
    # of its own.
    finds = _Finds(limit, keep)
    head = dict(enumerate(_take(iter(first), limit // 8)))
    rest, total = chain(first, lines), 0
    recent: list[Line] = []
    while batch := list(islice(rest, _BATCH_LINES)):
        finds.scan(recent[-BEFORE:], batch, total)
        total += len(batch)
        recent = recent[-_BATCH_LINES:] + batch
    tail = {total - n: line for n, line in enumerate(_take(reversed(recent), limit // 4), 1)}

    width = limit // min(total + 1, 4)
    chosen = {at: (number, _cut(text, width)) for at, (number, text) in (head | tail).items()}
    room = limit - _size(list(chosen.values())) - 4 * _MARKER_CHARS
    for passage in finds.by_importance():
        new = {at: line for at, line in passage.items() if at not in chosen}
        if new and (cost := _size(list(new.values())) + _MARKER_CHARS) <= room:
            chosen |= new
            room -= cost

    dropped[OVER_THE_LIMIT] = total - len(chosen)
    shown, last_at, last_number = [], -1, 0
    for at, (number, text) in sorted(chosen.items()):
        if at > last_at + 1:
            shown.append(f"[Lines {last_number + 1} to {number - 1} left out]")
        shown.append(text)
        last_at, last_number = at, number
    if (unseen := finds.count - sum(finds.matters(text) for _, text in chosen.values())) > 0:
        shown.append(f"[{unseen:,} of the lines left out mention an error or a warning]")
    return shown


class _Finds:
    """The lines that matter, with their context, in bounded memory."""

    def __init__(self, limit: int, keep: tuple[str, ...]) -> None:
        self.count = 0
        self._keep = keep
        self._trouble, self._error = trouble_pattern(), error_pattern()
        self._ranks: list[list[_Find]] = [[], [], []]  # the user's, errors, warnings
        self._most = limit // _MARKER_CHARS  # passages of one rank
        self._alike = Counts()
        self._open: list[_Find] = []  # those that await their context

    def matters(self, text: str) -> bool:
        return find(self._trouble, text) >= 0 or (bool(self._keep) and contains(text, self._keep))

    def scan(self, before: list[Line], batch: list[Line], position: int) -> None:
        window = dict(enumerate(before + batch, position - len(before)))
        for at, (_, text) in enumerate(batch, position):
            if self.matters(text):
                self._add(at, text)
        for at, passage in self._open:
            for near in filter(window.__contains__, range(at - BEFORE, at + AFTER + 1)):
                passage[near] = window[near][0], _cut(window[near][1], _CONTEXT_WIDTH)
        end = position + len(batch)
        self._open = [(at, passage) for at, passage in self._open if at + AFTER >= end]

    def by_importance(self) -> "Iterator[dict[int, Line]]":
        """Within a rank, every line comes alone before any comes with its context."""
        for rank in self._ranks:
            yield from ({at: passage[at]} for at, passage in rank)
            yield from (passage for _, passage in rank)

    def _add(self, at: int, text: str) -> None:
        self.count += 1
        is_wanted = contains(text, self._keep)
        rank = self._ranks[0 if is_wanted else 1 if find(self._error, text) >= 0 else 2]
        if len(rank) >= self._most:
            return
        shape = re.sub(r"\d+", "", text[:_CONTEXT_WIDTH])
        self._alike[shape] += 1
        if is_wanted or self._alike[shape] <= MAX_ALIKE:
            rank.append((at, {}))
            self._open.append(rank[-1])


def _take(lines: "Iterator[Line]", chars: int) -> list[Line]:
    """Lines until they have this many characters."""
    taken = []
    for line in lines:
        taken.append(line)
        if (chars := chars - len(line[1]) - 1) <= 0:
            break
    return taken


def _size(lines: list[Line]) -> int:
    return sum(len(text) + 1 for _, text in lines)


def _cut(text: str, width: int) -> str:
    """A long line keeps its two ends, and the first error between them."""
    if len(text) <= width + 2 * _MARKER_CHARS:
        return text
    part = width // 3
    starts = [0, len(text) - part]
    if 0 <= (error := find(error_pattern(), text, part)) < len(text) - part:
        starts.insert(1, min(max(part, error - part // 3), len(text) - 2 * part))
    pieces, end = [], 0
    for start in starts:
        if start > end:
            pieces.append(f"[{start - end:,} characters left out]")
        pieces.append(text[max(start, end) : (end := start + part)])
    return "".join(pieces)
