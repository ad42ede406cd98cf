"""A repository with a base commit, its past, and nothing later.

A clone would bring every object, so a task could read the very commit that solves it. Picking the
objects is slow in a large repository, so it is done once for each base, and tasks link the result.
"""

import shutil
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

import trio

from oven import OvenError
from oven.frozen import frozen
from oven_app.batch.scratch import scratch_folder
from oven_app.project.git import GitError, git

_ONLY_THE_BASE = "The repository lacks parts of its history, so tasks see only their base commit."
# The pack is short-lived, so git need not seek new deltas for it. It still reuses those that exist.
_PACK_QUICKLY = "--upload-pack=git -c pack.window=0 -c pack.compression=1 upload-pack"


@frozen
class History:
    folder: Path
    warnings: tuple[str, ...] = ()


class Histories:
    def __init__(self, folder: Path, commits: Iterable[str]) -> None:
        self._folder = folder
        self._due = Counter(commits)
        self._locks: dict[str, trio.Lock] = defaultdict(trio.Lock)
        self._made: dict[str, History] = {}

    @asynccontextmanager
    async def of(self, repository: str, commit: str) -> AsyncIterator[History]:
        """It is removed when the last task that starts from this commit has had it."""
        folder = self._folder / commit
        try:
            async with self._locks[commit]:
                if commit not in self._made:
                    self._made[commit] = await _make(folder, repository, commit)
            yield self._made[commit]
        finally:
            self._due[commit] -= 1
            if not self._due[commit]:
                with trio.CancelScope(shield=True):
                    await trio.to_thread.run_sync(shutil.rmtree, folder, True)


@asynccontextmanager
async def open_histories(commits: Iterable[str]) -> AsyncIterator[Histories]:
    async with scratch_folder() as folder:
        yield Histories(folder, commits)


async def _make(folder: Path, repository: str, commit: str) -> History:
    digest = "sha1" if len(commit) == 40 else "sha256"
    await git(Path("/"), "init", "--quiet", "--bare", f"--object-format={digest}", folder)
    packing = [_PACK_QUICKLY] if Path(repository).is_absolute() else []  # a server may refuse it

    async def fetch(option: str) -> None:
        """Tags of the fetched commits come too, as builds take their version from them."""
        await git(
            folder,
            *("--git-dir=.", "-c", "fetch.unpackLimit=1", "fetch", "--quiet", option),
            *(*packing, "--", repository, f"{commit}:refs/heads/base"),
            GIT_NO_LAZY_FETCH="1",  # a partial clone would download into the user's repository
        )

    try:
        await fetch("--update-shallow")
        return History(folder)
    except GitError as error:
        if "not our ref" in str(error):
            raise OvenError(f"{repository} lacks commit {commit[:12]}. Push it first.") from None
    try:
        await fetch("--depth=1")
        return History(folder, (_ONLY_THE_BASE,))
    except GitError as error:
        raise OvenError(
            f"Could not get the files of commit {commit[:12]} from {repository}. If that is a "
            f"partial clone, check out the whole commit there once, to download them. {error}"
        ) from None
