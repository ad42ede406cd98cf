"""What the user's checkout contributes to the jobs. It is only ever read."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from oven.frozen import frozen
from oven.host import LocalHost
from oven_app.batch.job import Job
from oven_app.batch.tasks import Task
from oven_app.config.settings import read_layer
from oven_app.config.trust import SETTINGS_FILE
from oven_app.errors import ConfigError
from oven_app.project.git import GitError, git, git_line


@frozen
class Project:
    top: Path
    subfolder: str

    @classmethod
    async def around(cls, folder: Path) -> "Project":
        try:
            top = await git_line(folder, "rev-parse", "--show-toplevel")
        except GitError as error:
            raise ConfigError(
                f"A batch runs in a git repository; name one with -C. {error}"
            ) from None
        return cls(Path(top), await git_line(folder, "rev-parse", "--show-prefix"))

    async def has_uncommitted_changes(self) -> bool:
        return bool(await git(self.top, "status", "--porcelain", "--untracked-files=no"))

    async def address_for_others(self) -> str:
        """Its `origin` without any login, or else its own path."""
        with suppress(GitError):
            url = await git_line(self.top, "remote", "get-url", "origin")
            return re.sub(r"^(https?://)[^/]*@", r"\1", url) if ":" in url else str(self.top / url)
        return str(self.top)

    async def jobs(self, tasks: list[Task], repository: str, keywords: dict[str, Any]) -> list[Job]:
        if not keywords.get("ignore_project"):
            keywords = keywords | await self._with_own_rules(keywords)
        commits = {base: await self._commit(base) for base in {task.base for task in tasks}}
        jobs = []
        for task in tasks:
            own = {"model": task.model, "budget": task.budget, "max_steps": task.max_steps}
            merged = keywords | {key: value for key, value in own.items() if value}
            jobs.append(Job(task, repository, commits[task.base], self.top, self.subfolder, merged))
        return jobs

    async def _commit(self, base: str) -> str:
        try:
            revision = f"{base}^{{commit}}"
            return await git_line(self.top, "rev-parse", "--verify", "--end-of-options", revision)
        except (GitError, ValueError):
            advice = "Commit something first" if base == "HEAD" else "Correct that `base`"
            raise ConfigError(f"{base!r} is not a commit in {self.top}. {advice}.") from None

    async def _with_own_rules(self, keywords: dict[str, Any]) -> dict[str, Any]:
        """Rules that narrow must hold even if they are not committed, or not in an older base."""
        settings = (await read_layer(LocalHost(), self.top / self.subfolder / SETTINGS_FILE)).values
        return {
            key: [*rules, *keywords.get(key, ())]
            for key in ("deny", "ask")
            if isinstance(rules := settings.get(key), list)
        }
