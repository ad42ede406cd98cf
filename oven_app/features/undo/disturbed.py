"""The files that somebody else wrote during a step, noted at once in case oven is killed."""

import os
from contextlib import suppress
from pathlib import Path

from oven_app.storage.files import open_private


class DisturbedFiles:
    """Not in the store, whose lock a long listing may hold."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / "disturbed"

    def add(self, path: str) -> None:
        with suppress(OSError), open(self._file, "ab", opener=open_private) as file:
            file.write(os.fsencode(path) + b"\0")

    def read(self) -> set[str]:
        with suppress(FileNotFoundError):
            return set(os.fsdecode(self._file.read_bytes()).split("\0"))
        return set()

    def clear(self) -> None:
        self._file.unlink(missing_ok=True)
