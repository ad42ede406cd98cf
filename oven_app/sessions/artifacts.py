"""The originals of outputs that the model got only in part. An id reaches one folder only."""

import itertools
import os
import re
from collections.abc import Iterable
from pathlib import Path

from oven import OvenError
from oven_app.files import make_private_folder, open_private

MAX_EXCERPT_CHARS = 20_000
MAX_LINE_CHARS = 2_000


class Artifacts:
    """Every method blocks."""

    def __init__(self, session_folder: Path) -> None:
        self._folder = session_folder / "outputs"

    def store(self, text: str) -> str:
        artifact_id = f"o{os.urandom(4).hex()}"
        make_private_folder(self._folder)
        with open(self._folder / artifact_id, "xb", opener=open_private) as file:
            file.write(text.encode(errors="replace"))
        return artifact_id

    def path(self, artifact_id: str) -> Path:
        path = self._folder / artifact_id
        if not re.fullmatch(r"o[0-9a-f]{8}", artifact_id) or not path.is_file():
            raise OvenError(f"This session has no output {artifact_id!r}. Check the id.")
        return path

    def excerpt(self, artifact_id: str, query: str = "", offset: int = 1) -> str:
        with open(self.path(artifact_id), encoding="utf-8", newline="\n") as lines:
            return excerpt(lines, query, offset)


def excerpt(lines: Iterable[str], query: str = "", offset: int = 1) -> str:
    """Numbered lines from `offset` on, or those that contain `query`, as far as one page goes."""
    page: list[str] = []
    room, wanted = MAX_EXCERPT_CHARS, query.lower()
    for number, line in itertools.islice(enumerate(lines, 1), max(offset - 1, 0), None):
        if (found := line.lower().find(wanted)) < 0:
            continue
        if room <= 0:
            page.append(f"[more from offset={number}]")
            break
        page.append(f"{number}: {around(line.rstrip(), found, MAX_LINE_CHARS)}")
        room -= len(page[-1])
    return "\n".join(page) or "No such lines."


def around(text: str, position: int, width: int) -> str:
    """At most `width` characters that include `position`, with each cut marked."""
    start = max(min(position - width // 3, len(text) - width), 0)
    return "…" * (start > 0) + text[start : start + width] + "…" * (start + width < len(text))
