"""Keeping git from taking a hidden file for a changed one.

Otherwise `git status` would list a tracked `.env`, and `git diff` would print all of it. So
commands get a copy of the index that has such files marked as unchanged.
"""

import os
from contextlib import suppress

import trio

from oven_app.features.sandbox.bubblewrap.namespaces import Namespaces
from oven_app.project.repository import git_folders, repository_around

_SECONDS = 30
_COPY = """index=$1 copy=$2; shift 2
git() { command git --literal-pathspecs -c core.fsmonitor=false -c core.hooksPath=/dev/null "$@"; }
git ls-files -z -- "$@" > "$copy.list" && test -s "$copy.list" && cp -p "$index" "$copy" &&
GIT_INDEX_FILE=$copy git update-index --assume-unchanged -z --stdin < "$copy.list"
"""


class Indexes:
    def __init__(self, space: Namespaces) -> None:
        self._space, self._lock = space, trio.Lock()
        # For each index: the stamp and hidden files that its copy was made for, and its mount.
        self._known: dict[str, tuple[object, list[str]]] = {}

    async def mounts(self, others: list[str], hidden: list[str]) -> list[str]:
        if not hidden:
            return []
        mounts: list[str] = []
        async with self._lock:
            for top, index, stamp, paths in await trio.to_thread.run_sync(_by_index, hidden):
                source = stamp, paths
                if index not in self._known or self._known[index][0] != source:
                    self._known[index] = source, await _copy(self._space, others, top, index, paths)
                mounts += self._known[index][1]
        return mounts


def _by_index(hidden: list[str]) -> list[tuple[str, str, tuple[int, int], list[str]]]:
    """Each repository's top folder, index, the index's stamp, and hidden files. Blocks."""
    by_top: dict[str, list[str]] = {}
    for path in hidden:
        if top := repository_around(os.path.dirname(path)):
            by_top.setdefault(top, []).append(path)
    found = []
    for top, paths in by_top.items():
        index = os.path.join(git_folders(top)[0], "index")
        with suppress(OSError):
            info = os.stat(index)
            found.append((top, os.path.realpath(index), (info.st_ino, info.st_ctime_ns), paths))
    return found


async def _copy(
    space: Namespaces, mounts: list[str], top: str, index: str, paths: list[str]
) -> list[str]:
    """git runs confined, as a command may have made the repository and its settings."""
    folder = trio.Path(space.folder, "indexes")
    await folder.mkdir(exist_ok=True)
    # A new name each time, since a command that is starting may be about to mount the last.
    copy = folder / os.urandom(6).hex()
    mounts = [*mounts, "--bind", str(folder), str(folder), "--chdir", top]
    argv = ["/bin/sh", "-c", _COPY, "sh", index, str(copy), *paths]
    with trio.move_on_after(_SECONDS):
        code, _ = await space.run(space.confine(mounts, argv))
        if code == 0:
            return ["--ro-bind", str(copy), index]
    return []
