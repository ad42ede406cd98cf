"""Reads a unified diff, also one that was cut short."""

import re
from collections.abc import Iterator
from typing import NamedTuple


class DiffRow(NamedTuple):
    kind: str  # a line's sign ("+", "-" or " "), or "file", "hunk" or "other"
    text: str
    old: int = 0  # the line's number on each side; for a hunk, that of its first line
    new: int = 0


def diff_rows(unified: str) -> Iterator[DiffRow]:
    old = new = old_left = new_left = 0
    for line in unified.removesuffix("\n").split("\n") if unified else ():
        sign = line[:1] or " "
        if hunk := re.match(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", line):
            old, old_left, new, new_left = (int(number or 1) for number in hunk.groups())
            yield DiffRow("hunk", line, old, new)
        elif sign in "+- " and (old_left > 0 or new_left > 0):
            yield DiffRow(sign, line[1:], old, new)
            if sign != "+":
                old, old_left = old + 1, old_left - 1
            if sign != "-":
                new, new_left = new + 1, new_left - 1
        elif line.startswith("+++ "):
            yield DiffRow("file", line[4:])
        elif not line.startswith("--- "):
            yield DiffRow("other", line)
