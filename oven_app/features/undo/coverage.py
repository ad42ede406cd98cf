"""Which of a command's announced writes are recorded. Blocks."""

import os
from collections import Counter
from collections.abc import Callable

from oven_app.features.undo import scan
from oven_app.features.undo.git import Git
from oven_app.features.undo.tree import Stamp, Tree, parents
from oven_app.project.generated import MAYBE_GENERATED


class Coverage:
    """All in the workspace, but for `.git` and generated folders in which much changes."""

    def __init__(self, tree: Tree, git: Git, on_left_out: Callable[[str], None]) -> None:
        self._tree, self._git, self._on_left_out = tree, git, on_left_out
        self._is_left_out: dict[str, bool] = {}  # by folder, once that is decided
        self._files, self._bytes = Counter[str](), Counter[str]()

    def covers(self, path: str, stamp: Stamp | None, *, as_a_whole: bool = False) -> bool:
        """A folder that is moved as a whole can be moved back, whatever it is."""
        if self._tree.is_outside(path):
            return False
        names = path.split("/")
        if ".git" in names and names[-1].startswith("index"):
            return False  # `git status` rewrites it, which is not worth a mention
        return not any(
            self._leaves_out("/".join(names[:depth]), stamp)
            for depth, name in enumerate(names[:-1] if as_a_whole else names, 1)
            if name == ".git" or name in MAYBE_GENERATED
        )

    def has_left_out(self, path: str) -> bool:
        """Changes nothing, so any thread may ask."""
        return any(map(self._is_left_out.get, parents(path)))

    def _leaves_out(self, folder: str, stamp: Stamp | None) -> bool:
        if folder not in self._is_left_out:
            self._files[folder] += 1
            self._bytes[folder] += stamp.size if stamp else 0
            is_repository = os.path.basename(folder) == ".git"
            if not is_repository and scan.is_little(self._files[folder], self._bytes[folder]):
                return False
            self._is_left_out[folder] = is_repository or bool(self._git.disposable([folder]))
            if self._is_left_out[folder]:
                self._on_left_out(folder)
        return self._is_left_out[folder]
