"""Work in a submodule belongs to another repository, so no patch for this one can hold it."""

from contextlib import suppress

import trio

from oven_app.batch.checkout import Checkout
from oven_app.project.git import GitError, git, git_line


async def has_work(checkout: Checkout, path: str, commit: str) -> bool:
    """Whether the folder has more than a published commit's files. If in doubt, it has."""
    folder = checkout.tree / path
    if not await trio.to_thread.run_sync(lambda: folder.is_dir() and any(folder.iterdir())):
        return False
    # The submodule's own settings are the task's, and could make git run a program. So only its
    # objects and references are read.
    with suppress(GitError):
        own = ("--git-dir=.git", "-c", "protocol.allow=never")
        if await git(
            folder, *own, "rev-list", "-1", commit, "--all", "--not", "--remotes", "--tags"
        ):
            return True
        objects = await git_line(folder, *own, "rev-parse", "--git-path", "objects")
        variables = {
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": str(folder / objects),
            "GIT_INDEX_FILE": f"{checkout.index}-submodule",
        }
        place = ("--git-dir", checkout.git_folder, "--work-tree=.")
        await git(folder, *place, "read-tree", commit, stdin=b"", **variables)
        changes = ("ls-files", "--modified", "--others", "--exclude-standard")
        return bool(await git(folder, *place, *changes, stdin=b"", **variables))
    return True
