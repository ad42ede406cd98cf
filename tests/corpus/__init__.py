"""Real output of test runners, compilers and installers. `python -m tests.corpus.make` makes it."""

import gzip
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).with_name("output")


class Sample(NamedTuple):
    name: str
    command: str
    output: str

    @property
    def is_verbose_test_run(self) -> bool:
        return "-verbose" in self.name

    def save(self) -> None:
        text = f"{self.command}\n{self.output}"
        (FOLDER / f"{self.name}.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


def samples() -> list[Sample]:
    return [
        Sample(path.stem, *gzip.decompress(path.read_bytes()).decode().split("\n", 1))
        for path in sorted(FOLDER.glob("*.gz"))
    ]
