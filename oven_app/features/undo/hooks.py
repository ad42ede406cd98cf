"""Recording every call that can write, and asking where it could not be undone."""

import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import trio
from attrs import evolve

from oven import Capability, Mode, OvenError, Tool, ToolContext, ToolResult
from oven.gate import Decision, Verdict
from oven.hooks import RunCall
from oven.lazy import lazy, loaded
from oven.tools.jobs import Job, Jobs
from oven_app.core.jobs import RecordedJobs
from oven_app.extensions.api import ExtensionApi
from oven_app.extensions.services import WriteRecorder
from oven_app.features.undo.records import MB, Limits
from oven_app.safety.paths import is_within
from oven_app.safety.policy import Policy, is_builtin_bash
from oven_app.sessions.session import Session

if TYPE_CHECKING:
    from oven_app.features.undo import announcing, naming, snapshots
    from oven_app.features.undo.journal import Journal
    from oven_app.safety import parts, programs
else:
    announcing = lazy("oven_app.features.undo.announcing")
    naming = lazy("oven_app.features.undo.naming")
    parts = lazy("oven_app.safety.parts")
    programs = lazy("oven_app.safety.programs")
    snapshots = lazy("oven_app.features.undo.snapshots")

_HOME = "this is the home folder, or holds it"
# These may write, but never in the workspace.
_HARMLESS_TOOLS = ("web_fetch", "web_search", "memory_write", "memory_forget")


class UndoHooks:
    def __init__(self, api: ExtensionApi) -> None:
        self.limits = Limits()
        self._last_parsed = "", True  # `judge` and `record_call` both ask about each command
        self._api, self._home = api, ""
        self._open: dict[Session, snapshots.Snapshots] = {}
        self._policy = api.service(Policy)

    @property
    def covers_files(self) -> bool:
        return self._api.host.is_local

    @property
    def is_busy(self) -> bool:
        return any(current.running_calls for current in self._open.values())

    def current(self) -> "snapshots.Snapshots":
        if (session := self._api.session) not in self._open:
            self._open[session] = snapshots.Snapshots(self._api, self.limits)
        return self._open[session]

    async def release(self, keep: Session | None = None) -> None:
        for session, current in list(self._open.items()):
            if session is not keep and not current.running_calls:
                del self._open[session]
                try:
                    await current.close()
                except OvenError as error:
                    self._api.warn(f"Undo could not tidy up, because {error}.")

    async def end_turn(self) -> None:
        for current in list(self._open.values()):
            try:
                await current.end_turn()
            except OvenError as error:
                self._not_recorded(current, error)

    async def judge(self, context: ToolContext, verdict: Verdict) -> Verdict:
        if context.agent.rights is not Mode.AGENT or context.tool.capability is Capability.EXTERNAL:
            return verdict
        if not await self._watches(context):
            return verdict
        if not (reason := await self._obstacle_to(context)):
            return verdict
        warning = f"It could not be undone, because {reason}."
        return Verdict(Decision.ASK, f"{verdict.reason} {warning}".lstrip())

    async def record_call(self, context: ToolContext, run: RunCall) -> ToolResult:
        """Starts once the call is approved, so that what the user saves meanwhile stays theirs."""
        if not await self._watches(context):
            return await run(context)
        current = self.current()
        current.running_calls += 1
        try:
            if recorder := await self._recorder_for(context):
                return await self._run_announced(current, context, run, recorder)
            not_begun = partial(self._not_begun, current, context)
            host = announcing.AnnouncingHost(
                context.host, current, not_begun, partial(self._not_recorded, current)
            )
            if _writes_through_host(context.tool):
                return await run(evolve(context, host=host))
            return await self._run_between_listings(current, evolve(context, host=host), run)
        finally:
            current.running_calls -= 1

    async def _run_announced(
        self,
        current: "snapshots.Snapshots",
        context: ToolContext,
        run: RunCall,
        recorder: WriteRecorder,
    ) -> ToolResult:
        def begin(journal: "Journal", step: str) -> announcing.CommandObserver:
            journal.begin_command(step)
            return announcing.CommandObserver(journal, step)

        try:
            step, observer = await current.begin(begin)
        except OvenError as error:
            self._not_begun(current, context, error)
            return await run(context)
        try:
            return await run(evolve(context, host=recorder.reporting(context.host, observer)))
        finally:
            await self._end(current, lambda journal: journal.command_returned(step))
            for why in observer.failures:
                self._api.warn(f"Undo could not record every write, because {why}.")

    async def _run_between_listings(
        self, current: "snapshots.Snapshots", context: ToolContext, run: RunCall
    ) -> ToolResult:
        file = _named_file(context)
        # A single file can have its snapshot in any folder.
        if obstacle := current.fault if file else await self._obstacle_to(context):
            self._not_covered(current, obstacle)
            return await run(context)
        try:
            named = await naming.named_by(context, self._policy.added_folders())
            step = await current.begin_listed(file, named)
        except OvenError as error:
            self._not_begun(current, context, error)
            return await run(context)
        jobs, code = self._api.service(Jobs), None
        earlier = set(jobs)
        try:
            result = await run(context)
            if not (result.details.get("timed_out") or _started(jobs, earlier)):
                code = result.details.get("exit_code")
            return result
        finally:
            started = _started(jobs, earlier) if is_builtin_bash(context.tool) else []
            await self._end(current, lambda j: j.end(step, code, leaves_job=bool(started)))
            if started:
                self._api.start_task(partial(self._follow, current, step, started), lasting=True)

    async def _follow(self, current: "snapshots.Snapshots", step: str, jobs: list[Job]) -> None:
        for job in jobs:
            await job.wait()
        if current in self._open.values():  # else closing it has ended the step
            await self._end(current, lambda journal: journal.end_job(step))

    async def _recorder_for(self, context: ToolContext) -> WriteRecorder | None:
        for recorder in self._api.services(WriteRecorder):
            if await recorder.records(context):
                return recorder
        return None

    async def _watches(self, context: ToolContext) -> bool:
        """Whether the call can write in the workspace, and a snapshot could see it."""
        tool = context.tool
        if not self.covers_files or self._api.service(RecordedJobs).covers(context):
            return False
        if not is_builtin_bash(tool):
            return tool.capability is not Capability.READ and tool.name not in _HARMLESS_TOOLS
        if context.arguments.get("baseline"):  # its writes are thrown away
            return False
        if context.agent.rights is Mode.ASK and await self._policy.confines(context):
            return False
        if (command := context.arguments["command"]) != self._last_parsed[0]:
            only_reads = (await loaded(programs)).command_only_reads
            self._last_parsed = command, await parts.examine(only_reads, command)
        return not self._last_parsed[1]

    async def _obstacle_to(self, context: ToolContext) -> str:
        host = self._api.host
        self._home = self._home or await host.resolve(host.environ.get("HOME") or os.sep)
        if is_within(self._home, self._api.agent.workspace):
            return _HOME
        current = self.current()
        if file := _named_file(context):
            info = await self._api.host.stat(file)
            if info and info.size > self.limits.undo_max_file_mb * MB:
                return f"the file is over {self.limits.undo_max_file_mb:g} MB"
        elif not (_writes_through_host(context.tool) or await self._recorder_for(context)):
            await current.prepare()
            return current.obstacle
        return current.fault

    def _not_begun(
        self, current: "snapshots.Snapshots", context: ToolContext, error: OvenError
    ) -> None:
        # The gate took it to be undoable, unless it knew of this fault and asked.
        if context.agent.rights is Mode.AGENT and not isinstance(error, snapshots.KnownFault):
            raise OvenError(
                f"Not run: it could not be undone, because {error}. "
                "Repeat the call to ask for approval."
            ) from error
        self._not_covered(current, str(error))

    def _not_covered(self, current: "snapshots.Snapshots", obstacle: str) -> None:
        current.record(gap=f"a step had no snapshot, because {obstacle}")
        self._api.warn(f"Undo does not cover every change here, because {obstacle}.")

    async def _end(self, current: "snapshots.Snapshots", end: "Callable[[Journal], None]") -> None:
        with trio.CancelScope(shield=True):
            try:
                await current.use_briefly(end)
            except OvenError as error:
                self._not_recorded(current, error)

    def _not_recorded(self, current: "snapshots.Snapshots", error: OvenError) -> None:
        current.record(gap=f"a step was not recorded, because {error}")
        self._api.warn(f"Undo could not record a step, because {error}.")


def _writes_through_host(tool: Tool) -> bool:
    """Only of the built-in file tools is it known that they write in no other way."""
    return tool.capability is Capability.WRITE and tool.run.__module__.startswith("oven.tools.")


def _started(jobs: Jobs, earlier: set[Job]) -> list[Job]:
    """From the table, as a call that is cancelled may leave a job too."""
    return [job for job in jobs if job not in earlier and job.name.startswith("bash-")]


def _named_file(context: ToolContext) -> str | None:
    return context.path if context.tool.capability is Capability.WRITE else None
