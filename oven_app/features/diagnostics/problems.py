"""Errors, and which of them are new."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

# Where a message names another place, as in "other declaration at a.go:12:6".
_POSITION = re.compile(r"(?::| lines? )\d+")
_WORD = re.compile(r"[\w-]+")


class Problem(NamedTuple):
    path: str
    line: int  # from 1
    message: str
    source: str = ""  # the text of that line

    @classmethod
    def at(cls, path: str, line: int, message: str, lines: Sequence[str]) -> "Problem":
        return cls(path, line, message, "".join(lines[line - 1 : line]).strip())

    @property
    def gist(self) -> str:
        return _POSITION.sub("", self.message)

    def names_any_of(self, modules: set[str]) -> bool:
        """Whether both the line and the message do, as with an import that fails."""
        return bool(modules.intersection(*map(_WORD.findall, (self.source, self.message))))


def only_new(now: Sequence[Problem], before: Sequence[Problem]) -> list[Problem]:
    """An old error stays old if its line is moved, even to another file, or reworded."""
    keys: list[Callable[[Problem], Hashable]] = [
        lambda each: (each.path, each.gist, each.source),
        lambda each: (each.gist, each.source),
        lambda each: (each.path, each.gist),
    ]
    for key in keys:
        now, before = _unmatched(now, before, key), _unmatched(before, now, key)
    return list(now)


def _unmatched(
    these: Sequence[Problem], those: Sequence[Problem], key: Callable[[Problem], Hashable]
) -> list[Problem]:
    spare, left = Counter(map(key, those)), []
    for problem in these:
        spare[key(problem)] -= 1
        if spare[key(problem)] < 0:
            left.append(problem)
    return left
