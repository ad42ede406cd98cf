"""A checkout's branch and changed files, on any host.

A folder that was unpacked from an archive brings its own `.git/config`. So git is kept from all
that this could make it start: a file monitor, filters, hooks, submodules and fetches.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple
from weakref import WeakValueDictionary

import trio

from oven.host import Host, LocalHost
from oven.host.programs import search_path
from oven_app.project.repository import git_folder_on, project_folders, read_head, tracks_very_many

_MAX_OUTPUT_BYTES = 1_000_000
_INERT = ["core.fsmonitor=", "core.hooksPath=/dev/null", "status.submoduleSummary=false"]
_FILTER_OFF = ("clean=", "process=", "required=false")
_STATUS = "status --porcelain -z --no-renames --ignore-submodules=all --untracked-files=normal"


class _Runs:
    """Of git in one workspace, numbered from 1."""

    def __init__(self) -> None:
        self.one_at_a_time = trio.StrictFIFOLock()
        self.begun = self.answered = 0
        self.answer: list[str] | None = None


_runs = WeakValueDictionary[tuple[object, ...], _Runs]()


class Checkout(NamedTuple):
    host: Host
    top: str
    git_folder: str
    inside: str  # the workspace's path from the top, with a slash at its end; or empty

    @classmethod
    async def around(cls, host: Host, workspace: Path) -> "Checkout | None":
        top = (await project_folders(host, workspace))[0]
        if not (folder := await git_folder_on(host, top)):
            return None
        inside = "".join(f"{name}/" for name in workspace.relative_to(top).parts)
        return cls(host, str(top), folder, inside)

    async def branch(self) -> str:
        branch, commit = await read_head(self.host, self.git_folder)
        if branch or commit:
            return branch
        return (await self._git([], "symbolic-ref", "--short", "HEAD") or "").strip()

    async def changed(self) -> list[str] | None:
        """From the workspace. None if git cannot say, or would be slow.

        Apps that ask at the same time share a run of git, if it began after they asked.
        """
        if type(getattr(self.host, "inner", None)) is not LocalHost:  # another may see other files
            return await self._ask_git()
        key = (trio.lowlevel.current_trio_token(), *self[1:], *self._environment().items())
        runs = _runs.setdefault(key, _Runs())
        begun_before = runs.begun
        async with runs.one_at_a_time:
            if runs.answered <= begun_before:
                runs.begun += 1
                runs.answer = await self._ask_git()
                runs.answered = runs.begun
            return runs.answer

    async def _ask_git(self) -> list[str] | None:
        if await tracks_very_many(self.host, self.git_folder):
            return None
        if (keys := await self._git([], "config", "--list", "--name-only", "-z")) is None:
            return None
        filters = {key.rpartition(".")[0] for key in keys.split("\0") if key.startswith("filter.")}
        if any("=" in name for name in filters):  # `-c` cannot name it
            return None
        off = [f"{name}.{setting}" for name in filters for setting in _FILTER_OFF]
        if (status := await self._git(off, *_STATUS.split(), "--", self.inside or ".")) is None:
            return None
        # The host mixes in git's warnings, which end in a line break.
        paths = re.findall(r"(?:^|[\0\n])[ A-Z?]{2} ([^\0]+)(?=\0)", status)
        return [path.removeprefix(self.inside) or "./" for path in paths]

    def _environment(self) -> dict[str, str]:
        environ = self.host.environ
        env = {name: environ[name] for name in ("HOME", "XDG_CONFIG_HOME") if name in environ}
        env |= {"PATH": search_path(environ, self.top), "GIT_WORK_TREE": self.top}
        return env | {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1"}

    async def _git(self, settings: list[str], *arguments: str) -> str | None:
        env, output = self._environment(), b""
        argv = ["git", "--no-optional-locks", "--literal-pathspecs"]
        argv += (word for setting in _INERT + settings for word in ("-c", setting))
        async with self.host.spawn([*argv, *arguments], cwd=self.top, env=env) as process:
            while chunk := await process.read():
                if len(output := output + chunk) > _MAX_OUTPUT_BYTES:
                    return None
            return None if await process.wait() else os.fsdecode(output)
