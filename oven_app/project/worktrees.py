"""A second checkout of a repository to work in, and bringing its changes to the main one.

Nothing here removes a worktree or a branch that was ever in use, or changes a file in one.
"""

import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from shutil import copy2
from typing import NamedTuple

import trio

from oven import OvenError
from oven.host.programs import search_path
from oven.wording import count, some_of
from oven_app.errors import ConfigError
from oven_app.project.git import GitError, entries, git
from oven_app.project.repository import git_folders, main_checkout, repository_around

_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*")
_MAX_NAME_CHARS = 100
_APPLIED = "oven-applied"  # in the worktree's git folder: the tree that was applied last
_DIFF = ("diff-tree", "-r", "--no-renames", "--ignore-submodules")
_APPLY = ("apply", "--whitespace=nowarn")


class Changes(NamedTuple):
    """What a worktree has that the main checkout lacks, committed or not."""

    starts: list[str]  # the trees to compare with, the likeliest first
    end: str
    files: list[str]


class Worktree(NamedTuple):
    top: Path
    main: Path  # the top of the main checkout

    async def changes(self) -> Changes:
        head = await _line(self.main, "rev-parse", "HEAD")
        try:
            starts = [await _line(self.top, "merge-base", "HEAD", head)]
        except GitError:
            raise OvenError(f"{self.top} shares no commit with {self.main}.") from None
        end = await self._snapshot()
        with suppress(OSError, GitError):
            applied = await trio.Path(self._own_folder, _APPLIED).read_text()
            is_still_there = await self._fits(await self._patch(starts[0], applied), "--reverse")
            starts.insert(0 if is_still_there else 1, applied)
        files = entries(await _git(self.top, *_DIFF, "-z", "--name-only", starts[0], end))
        return Changes(starts, end, files)

    async def apply(self) -> str:
        """To the files of the main checkout, all or none. Returns what happened."""
        starts, end, files = await self.changes()
        if not files:
            return f"There is nothing new to apply to {self.main}."
        refusals = []
        for start in starts:
            try:
                with trio.CancelScope(shield=True):
                    await _git(self.main, *_APPLY, stdin=await self._patch(start, end))
                    await trio.Path(self._own_folder, _APPLIED).write_text(end)
            except GitError as error:
                refusals.append(error)
            else:
                what = f"{count(len(files), 'file')} to {self.main}, uncommitted"
                return f"Applied the changes of {what}: {some_of(files, 5)}."
        raise OvenError(
            f"Nothing was applied, as the changes do not fit the files in {self.main}. They are "
            f"safe in {self.top}: commit them there and merge its branch.\n{refusals[0]}"
        )

    @property
    def _own_folder(self) -> str:
        return git_folders(str(self.top))[0]

    async def _snapshot(self) -> str:
        """A tree of the files as they are, made with a copy of the index."""
        with tempfile.TemporaryDirectory(prefix="oven-index-") as folder:
            index = await trio.to_thread.run_sync(copy2, f"{self._own_folder}/index", folder)
            await _git(self.top, "add", "--all", index=index)
            return (await _git(self.top, "write-tree", index=index)).decode().strip()

    async def _patch(self, start: str, end: str) -> bytes:
        return await _git(self.top, *_DIFF, "--patch", "--binary", start, end)

    async def _fits(self, patch: bytes, *options: str) -> bool:
        with suppress(GitError):
            await _git(self.main, *_APPLY, "--check", *options, stdin=patch)
            return True
        return False


def worktree_around(folder: str) -> Worktree | None:
    """Blocks. None in a main checkout, and where the repository has none."""
    top = repository_around(folder)
    if top and (main := main_checkout(top)) != top and os.path.exists(f"{main}/.git"):
        return Worktree(Path(top), Path(main))
    return None


async def others(folder: str) -> dict[str, Path]:
    """The repository's worktrees by branch, without its main checkout."""
    listing = os.fsdecode(await _git(_top_of(folder), "worktree", "list", "--porcelain"))
    found = re.findall(r"\n\nworktree (.*)\nHEAD .*\nbranch refs/heads/(.*)", listing)
    return {branch: Path(path) for path, branch in found}


async def enter(folder: str, name: str) -> tuple[Path, str]:
    """The same folder in the worktree of that branch, made if need be; and what to say of it."""
    if len(name) > _MAX_NAME_CHARS or not _NAME.fullmatch(name):
        raise ConfigError(
            f"{name!r} cannot name a worktree. Use a branch's name, such as fix-cart."
        )
    here = _top_of(folder)
    main, remark = Path(main_checkout(str(here))), ""
    # Beside the repository, so that its searches, tests and snapshots do not find a second copy.
    top = main.with_name(f"{main.name}.worktrees") / name.replace("/", "-")
    top = (known := await others(folder)).get(name, top.resolve())
    if name not in known and top in known.values():
        raise ConfigError(f"{top} has another branch. Choose another name; /worktree lists them.")
    if not (top / ".git").exists():
        remark = await _add(here, top, name)
    elif main_checkout(str(top)) != str(main):
        raise ConfigError(f"{top} belongs to another repository. Choose another name.")
    inner = top / Path(folder).relative_to(here)
    return inner if inner.is_dir() else top, f"The worktree {name} is in {top}.{remark}"


async def _add(here: Path, top: Path, name: str) -> str:
    try:
        await _git(here, "rev-parse", "--verify", "--quiet", "HEAD")
    except GitError:
        raise ConfigError(f"A worktree starts from a commit, and {here} has none yet.") from None
    # For a branch that only a remote has, git makes one that follows it.
    known = await _line(here, "for-each-ref", f"refs/heads/{name}", f"refs/remotes/*/{name}")
    place = [str(top), name] if known else ["-b", name, str(top)]
    try:
        with trio.CancelScope(shield=True):
            await _git(here, "worktree", "add", "--quiet", "--no-checkout", *place)
        await _check_out(here, top, new_branch="" if known else name)
    except GitError as error:
        raise ConfigError(f"Could not make the worktree {name}. {error}") from None
    is_changed = await _git(here, "status", "--porcelain", "--ignore-submodules")
    return f" Uncommitted changes stay in {here}." if is_changed else ""


async def _check_out(here: Path, top: Path, new_branch: str) -> None:
    """The slow part, which can be cancelled. A worktree that lacks files must not stay."""
    # Unless the folder is named, `core.worktree` can turn the reset on the main checkout.
    options = ["--work-tree", str(top)]
    try:
        if await _line(top, "config", "--default=", "core.worktree"):  # or any later command
            own = f"{git_folders(str(top))[0]}/config.worktree"
            await _git(top, "config", "--file", own, "core.worktree", top)
        await _git(top, *options, "reset", "--hard", "--quiet", "--no-recurse-submodules")
    except BaseException:
        with trio.CancelScope(shield=True), suppress(GitError):
            await _git(here, "worktree", "remove", "--force", top)
            if new_branch:
                await _git(here, "branch", "-D", new_branch)
        raise


def _top_of(folder: str) -> Path:
    if not (os.path.isdir(folder) and (top := repository_around(folder))):
        raise ConfigError(f"A worktree needs a git repository, and {folder} is in none.")
    return Path(top)


async def _git(top: Path, *arguments: str | Path, stdin: bytes = b"", index: str = "") -> bytes:
    path = search_path({"PATH": search_path(os.environ, str(top))}, main_checkout(str(top)))
    own_index = {"GIT_INDEX_FILE": index} if index else {}
    return await git(top, *arguments, stdin=stdin, PATH=path, **own_index)


async def _line(top: Path, *arguments: str) -> str:
    return os.fsdecode(await _git(top, *arguments)).strip()
