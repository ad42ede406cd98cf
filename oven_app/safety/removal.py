"""What a command deletes or overwrites, and whether a snapshot may lack it."""

import os
from collections.abc import Callable, Collection, Sequence
from fnmatch import fnmatchcase
from functools import cache
from itertools import pairwise, takewhile
from pathlib import PurePath

from oven_app.project.generated import GENERATED, REBUILT
from oven_app.safety.parts import Part
from oven_app.safety.paths import is_within
from oven_app.safety.shell import Word

# Snapshots leave out ignored folders that hold more than this, and single files not much larger.
MAX_FILES = 1_000
MAX_BYTES = 16_000_000


def deleted_by(part: Part) -> tuple[list[Word], list[str]]:
    """The paths, and patterns if only the files in them that match one are deleted."""
    arguments, values = part.words[1:], set(part.values)
    if part.program in ("rm", "unlink", "shred"):
        return arguments, []
    if part.program != "find" or values.isdisjoint(("-delete", "rm")) or "-empty" in values:
        return [], []
    starts = list(takewhile(lambda word: not word.value.startswith(("-", "(", "!")), arguments))
    patterns = [
        "*/" + value.removeprefix("./").lower()
        for option, value in pairwise(part.values)
        if option in ("-name", "-iname", "-path") and values.isdisjoint(("!", "-not", "-prune"))
    ]
    return starts or [Word(".")], patterns


def overwritten_by(part: Part) -> list[Word]:
    if part.program in ("cp", "mv"):
        return part.words[1:][-1:]
    return part.words[1:] if part.program in ("truncate", "tee") else []


def loss_in(
    paths: Sequence[str],
    patterns: Sequence[str],
    workspace: str,
    uncovered: Collection[str],
    is_disposable: Callable[[str], bool],
) -> str:
    """What would be lost, in a few words; empty if nothing. Blocks.

    `uncovered` has the folders that snapshots are known to leave out. `is_disposable` says
    whether a folder that is named like build output really is that.
    """

    def names_in(path: str) -> list[str]:
        return path.removeprefix(workspace).split("/")

    precious = [f for f in uncovered if GENERATED.isdisjoint(names_in(f))]
    is_disposable = cache(is_disposable)

    def is_rebuilt(path: str) -> bool:
        folder, name = os.path.split(path)
        if os.path.basename(folder) == "__pycache__":
            return name.endswith(".pyc")
        return (
            name in REBUILT
            and name != "__pycache__"
            and os.path.isdir(path)
            and is_disposable(path)
        )

    def is_in_rebuilt(path: str) -> bool:
        above = (str(folder) for folder in PurePath(path).parents)
        return any(is_rebuilt(f) for f in above if f != workspace and is_within(f, workspace))

    waiting = [path for path in paths if not is_in_rebuilt(path)]
    files = size = 0
    while waiting:
        path = waiting.pop()
        name = os.path.basename(path)
        if os.path.islink(path) or (patterns and name in (".git", *GENERATED)) or is_rebuilt(path):
            continue
        if name == ".git":
            return "a repository"
        try:
            if os.path.isdir(path):
                waiting += (os.path.join(path, name) for name in os.listdir(path))
                continue
            if patterns and not any(fnmatchcase(path.lower(), wanted) for wanted in patterns):
                continue
            files, size = files + 1, size + os.path.getsize(path)
        except OSError:
            continue
        if folder := next((folder for folder in precious if is_within(path, folder)), None):
            return f"files in {os.path.relpath(folder, workspace)}/"
        if files > MAX_FILES:
            return f"over {MAX_FILES:,} files"
        if size > MAX_BYTES:
            return f"over {MAX_BYTES // 10**6} MB"
    return ""
