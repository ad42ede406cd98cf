"""What git can tell about a workspace: what is ignored, and which bytes it already holds.

git runs in an empty repository of oven's own, which only borrows the project's objects. So it
reads nobody's config, attributes or hooks, and sees no index or ref. Without git, nothing is
ignored or borrowed. Everything here blocks.
"""

import io
import os
import subprocess
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path

from oven_app.project.repository import git_folders, repository_around
from oven_app.storage.files import make_private_folder

_SECONDS = 30
_BATCH = 200  # objects held in memory at once


class Git:
    def __init__(self, workspace: str, own_folder: Path, search_path: str) -> None:
        self._workspace = Path(workspace)
        self._own_folder = own_folder
        self._search_path = search_path
        self._top = Path(repository_around(workspace) or workspace)
        self._work_tree = self._top

    def ignored(self, folders: Collection[str]) -> set[str]:
        if folders and self._work_tree != self._workspace and self._ignored(["."]):
            self._work_tree = self._workspace  # what lies above counts this project as junk
        return self._ignored(folders)

    def _ignored(self, folders: Collection[str]) -> set[str]:
        if not folders:
            return set()
        # "./" keeps a leading colon from being read as pathspec magic.
        names = b"".join(b"./%s\0" % os.fsencode(folder) for folder in folders)
        output = self._run(names, "check-ignore", "--no-index", "-z", "--stdin")
        return {os.fsdecode(name[2:]) for name in output.split(b"\0") if name}

    def holds(self, digests: Collection[str]) -> set[str]:
        if not digests:
            return set()
        output = self._run(_lines(digests), "cat-file", "--batch-check=%(objectname)", "--buffer")
        return set(output.decode().splitlines()).intersection(digests)

    def fetch(self, digests: list[str]) -> Iterator[tuple[str, bytes]]:
        """Those that it holds, with their bytes."""
        for start in range(0, len(digests), _BATCH):
            wanted = _lines(digests[start : start + _BATCH])
            output = io.BytesIO(self._run(wanted, "cat-file", "--batch"))
            while header := output.readline().decode().split():
                if header[1] != "missing":
                    yield header[0], output.read(int(header[2]))
                    output.readline()

    def packing(self) -> tuple[int, int] | None:
        """Changes when the repository is repacked or replaced, and so may have lost objects."""
        try:
            info = os.stat(self._repository / "objects" / "pack")
        except OSError:
            return None
        return info.st_ino, info.st_mtime_ns

    @cached_property
    def _repository(self) -> Path:
        return Path(git_folders(str(self._top))[-1])

    def _run(self, given: bytes, *arguments: str) -> bytes:
        make_private_folder(self._own_folder / "refs")
        make_private_folder(self._own_folder / "objects")
        (self._own_folder / "HEAD").touch(0o600)
        (self._own_folder / "HEAD").write_text("ref: refs/heads/none\n")
        environment = {
            "PATH": self._search_path,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_DIR": str(self._own_folder),
            "GIT_WORK_TREE": str(self._work_tree),
        }
        if os.path.isdir(objects := self._repository / "objects"):
            environment["GIT_OBJECT_DIRECTORY"] = str(objects)
        excludes = f"core.excludesFile={self._repository / 'info' / 'exclude'}"
        try:
            return subprocess.run(
                ["git", "-c", excludes, *arguments],
                input=given,
                cwd=self._workspace,
                env=environment,
                capture_output=True,
                timeout=_SECONDS,
            ).stdout
        except (OSError, subprocess.TimeoutExpired):
            return b""


def _lines(digests: Collection[str]) -> bytes:
    return "".join(f"{digest}\n" for digest in digests).encode()
