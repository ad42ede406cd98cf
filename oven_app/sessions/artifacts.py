"""The originals of outputs that the model got only in part. An id reaches one folder only."""

import itertools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from oven import OvenError
from oven_app.filtering import originals

MAX_EXCERPT_CHARS = 20_000
MAX_HIT_CHARS = 1_000


class Artifacts:
    """Every method blocks."""

    def __init__(self, session_folder: Path) -> None:
        self._session_folder = session_folder

    def store(self, text: str) -> str:
        return originals.store(self._session_folder, text)

    def excerpt(self, artifact_id: str, query: str = "", offset: int = 1, column: int = 1) -> str:
        with self._open(artifact_id) as lines:
            return excerpt(lines, query, offset, column)

    def select(self, artifact_id: str, first: int, last: int | None, query: str = "") -> str:
        """A range of lines exactly, or with a query the numbered lines in it that contain that."""
        with self._open(artifact_id) as file:
            lines = itertools.islice(file, first - 1, last)
            if not query:
                return "".join(lines)
            numbered = enumerate(lines, first)
            return "".join(f"{n}: {line}" for n, line in numbered if query.lower() in line.lower())

    def _open(self, artifact_id: str) -> TextIO:
        name = artifact_id.strip().lower()
        path = self._session_folder / originals.FOLDER / name
        if not re.fullmatch(originals.ID_PATTERN, name) or not path.is_file():
            raise OvenError(f"This session has no output {artifact_id!r}. Check the id.")
        return open(path, encoding="utf-8", newline="\n")


def excerpt(lines: Iterable[str], query: str = "", offset: int = 1, column: int = 1) -> str:
    """One page of numbered lines from a place on, or of the places that contain `query`."""
    page: list[str] = []
    room, wanted, at = MAX_EXCERPT_CHARS, query.lower(), max(column - 1, 0)
    for number, line in itertools.islice(enumerate(lines, 1), max(offset - 1, 0), None):
        line = line.rstrip("\r\n")
        lowered = line.lower()
        while (found := lowered.find(wanted, at)) >= 0:
            if room <= 0:
                place = f"offset={number} column={at + 1}" if at > 0 else f"offset={number}"
                return "\n".join([*page, f"[more from {place}]"])
            width = MAX_HIT_CHARS if query else max(room, MAX_HIT_CHARS)
            start = max(at, min(found - width // 3, len(line) - width)) if query else at
            at = max(start + width, found + len(wanted))
            label = f"{number}:{start + 1}" if start else number
            page.append(f"{label}: {line[start:at]}{'…' if at < len(line) else ''}")
            room -= len(page[-1]) + 1
            if at >= len(line):
                break
            at -= max(len(wanted) - 1, 0)  # the next hit may straddle the cut
        at = 0
    return "\n".join(page) or "No such lines."


def around(text: str, position: int, width: int) -> str:
    """At most `width` characters that include `position`, with each cut marked."""
    start = max(min(position - width // 3, len(text) - width), 0)
    before, after = "…" if start > 0 else "", "…" if start + width < len(text) else ""
    return before + text[start : start + width] + after
