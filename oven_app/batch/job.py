"""One task from its commit to its patch. The same function runs here and on a cluster."""

import time
from contextlib import aclosing
from pathlib import Path
from typing import Any, Literal

import trio
from attrs import Factory, evolve, fields_dict

from oven import Usage
from oven.errors import explain, root_cause
from oven.frozen import frozen
from oven.host import LocalHost
from oven.messages import NOTHING_SPENT
from oven.values import to_json
from oven.wording import some_of
from oven_app.batch.checkout import Checkout
from oven_app.batch.history import Histories
from oven_app.batch.patch import MOST_NAMED, take_patch
from oven_app.batch.scratch import kept_folder, scratch_folder
from oven_app.batch.tasks import Task
from oven_app.batch.written import Written
from oven_app.commands import Prompt
from oven_app.errors import ConfigError
from oven_app.events import TurnEnded
from oven_app.opening import open_app
from oven_app.project.git import environment
from oven_app.replies import Check, Denial, TurnResult


@frozen
class Result:
    id: str
    status: Literal["completed", "cancelled", "failed"]
    fingerprint: str
    base: str  # the commit that the patch applies to
    limits: dict[str, Any] = Factory(dict)  # those that the flags and the task gave
    text: str = ""
    output: Any = None
    error: str | None = None
    limit_reached: bool = False
    misconfigured: bool = False
    denials: tuple[Denial, ...] = ()
    checks: tuple[Check, ...] = ()
    receipt: str = ""
    warnings: tuple[str, ...] = ()
    usage: Usage = NOTHING_SPENT
    session_id: str = ""
    seconds: float = 0.0
    kept: str | None = None  # the folder with what the patch lacks
    patch: str = ""


@frozen
class Job:
    """All that a machine needs to run a task. It holds no key."""

    task: Task
    repository: str  # to clone
    commit: str
    project: Path  # the top of the user's checkout
    subfolder: str  # of that, in which the batch was started
    keywords: dict[str, Any]  # for `open_app`

    @property
    def limits(self) -> dict[str, Any]:
        return {key: self.keywords[key] for key in ("budget", "max_steps") if key in self.keywords}

    def result(self, status: Literal["cancelled", "failed"], error: str | None = None) -> Result:
        task = self.task
        return Result(task.id, status, task.fingerprint, self.commit, self.limits, error=error)


def keep_result(result: Result) -> Path:
    """Blocks. For a result that cannot reach the results file."""
    path = kept_folder() / "result.json"
    path.write_bytes(to_json(result))
    return path


async def run_job(histories: Histories, job: Job, stop: trio.CancelScope) -> Result:
    """Never raises. Cancelling `stop` ends the work, and the result has the patch so far."""
    run, started = _Run(job), time.monotonic()
    try:
        async with scratch_folder() as folder:
            checkout = Checkout(folder, job.project.name or "project", job.commit)
            await run.work_in(checkout, histories, stop)
    except Exception as error:
        is_set_up_wrong = isinstance(root_cause(error), ConfigError)
        run.note(status="failed", error=explain(error), misconfigured=is_set_up_wrong)
    return evolve(run.result, seconds=round(time.monotonic() - started, 3))


class _Run:
    def __init__(self, job: Job) -> None:
        self._job, self._written = job, Written()
        self.result = job.result("cancelled")

    def note(self, **fields: Any) -> None:
        self.result = evolve(self.result, **fields)

    def _warn(self, *warnings: str) -> None:
        self.note(warnings=(*self.result.warnings, *warnings))

    async def work_in(
        self, checkout: Checkout, histories: Histories, stop: trio.CancelScope
    ) -> None:
        has_begun = False
        try:
            with stop:
                async with histories.of(self._job.repository, self._job.commit) as history:
                    await checkout.fill(history.folder, self._job.repository)
                self._warn(*history.warnings)
                has_begun = True
                await self._converse(checkout.tree / self._job.subfolder)
        finally:
            if has_begun:
                await self._take_patch(checkout)

    async def _take_patch(self, checkout: Checkout) -> None:
        try:
            patch = await take_patch(checkout, self._written)
        except Exception as error:
            lacks, ignored = [f"all its files ({explain(error)})"], []
        else:
            self.note(patch=patch.text)
            lacks, ignored = patch.lacks, patch.ignored
        named = some_of(ignored, MOST_NAMED)
        if not self.result.patch and any(not path.endswith(".log") for path in ignored):
            lacks = [*lacks, f"ignored files, which are all that the task made: {named}"]
        if lacks:
            self.note(kept=str(await trio.to_thread.run_sync(checkout.keep)))
            said = f"The patch lacks {'; '.join(lacks)}. The worktree is kept: {self.result.kept}"
            status = "cancelled" if self.result.status == "cancelled" else "failed"
            self.note(status=status, error=f"{self.result.error or ''} {said}".lstrip())
        elif ignored:
            self.note(kept=str(await trio.to_thread.run_sync(checkout.keep_only, ignored)))
            self._warn(f"Ignored files are kept in {self.result.kept}: {named}")

    async def _converse(self, workspace: Path) -> None:
        job, ends = self._job, None
        await trio.Path(workspace).mkdir(parents=True, exist_ok=True)  # the commit may lack it
        extensions = [*job.keywords.get("extensions", ()), self._written.register]
        keywords: dict[str, Any] = job.keywords | {"extensions": extensions}
        original = job.project / job.subfolder  # which a cluster's worker need not have
        try:
            async with (
                aclosing(LocalHost(environment())) as host,
                open_app(
                    cwd=workspace,
                    host=host,
                    trust_as=original if await trio.Path(original).is_dir() else None,
                    **keywords,
                ) as app,
            ):
                ends = app.subscribe(TurnEnded)
                await app.run(Prompt(job.task.prompt, schema=job.task.schema))
        finally:
            # By the event, since a turn that was stopped has a result too.
            for event in ends.take_waiting() if ends else ():
                assert isinstance(event, TurnEnded)
                turn = event.result
                self.note(**{name: getattr(turn, name) for name in _OF_THE_TURN})
                self._warn(*app.state.warnings)


_OF_THE_TURN = fields_dict(TurnResult).keys() & fields_dict(Result).keys()
