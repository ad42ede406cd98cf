"""A task's worktree, and the patch of what became of it.

It belongs to a clone of its own: `git worktree add` would share the user's branches, tags, stash
and settings with whatever the task runs. A clone of a local repository links its objects.
"""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

import trio

from oven import OvenError
from oven_app.batch.git import GitError, git


class Checkout:
    def __init__(self, folder: Path, name: str, commit: str) -> None:
        self.tree = folder / "tree" / name
        self._git_folder = folder / "git"  # apart, so that `rm -rf .git` loses no work
        self._commit = commit

    async def fill(self, repository: str) -> None:
        options = ("--quiet", "--no-checkout", "--origin=origin", "--separate-git-dir")
        await git(Path("/"), "clone", *options, self._git_folder, "--", repository, self.tree)
        try:
            await self._git("cat-file", "-e", self._commit)
        except GitError:
            await self._fetch()
        await self._git("checkout", "--quiet", "--detach", self._commit)
        await self._git("remote", "remove", "origin")  # so that there is nowhere to push

    async def add_all(self) -> None:
        """Raises if git refuses a file, but only after it has added the others."""
        await trio.to_thread.run_sync(self._prepare_for_adding)
        await self._git("add", "--all", "--ignore-errors")

    async def patch(self) -> str:
        """From the commit to the files as they were added, whatever was committed since."""
        files = await self._diffs()
        if all(map(_is_utf8, files)):
            return b"".join(files).decode()
        # JSON cannot hold text in another encoding, but it can hold git's form for binary files.
        (self._git_folder / "info").mkdir(exist_ok=True)
        (self._git_folder / "info" / "attributes").write_text("* -diff\n")
        pairs = zip(files, await self._diffs(), strict=True)
        return b"".join(text if _is_utf8(text) else binary for text, binary in pairs).decode()

    async def _fetch(self) -> None:
        try:
            await self._git("fetch", "--quiet", "origin", self._commit)
        except GitError:
            raise OvenError(
                f"The repository that was cloned lacks commit {self._commit[:12]}. Push it first."
            ) from None

    def _prepare_for_adding(self) -> None:
        (self._git_folder / "index.lock").unlink(missing_ok=True)  # of a git that was cancelled
        # git would leave out the files of a repository inside this one, and obey its settings.
        for parent, folders, files in os.walk(self.tree):
            if ".git" in files or os.path.islink(f"{parent}/.git"):
                os.unlink(f"{parent}/.git")
            elif ".git" in folders:
                shutil.rmtree(f"{parent}/.git")

    async def _diffs(self) -> list[bytes]:
        patch = await self._git("diff-index", "--cached", "--patch", "--binary", self._commit, "--")
        return re.split(rb"(?m)^(?=diff --git )", patch)

    async def _git(self, *arguments: str) -> bytes:
        return await git(self.tree, "--git-dir", self._git_folder, "--work-tree=.", *arguments)


def _is_utf8(data: bytes) -> bool:
    with suppress(UnicodeDecodeError):
        data.decode()
        return True
    return False
