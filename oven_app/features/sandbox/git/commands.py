"""Looking after the repositories before, during and after each confined command."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

import trio
from attrs import Factory, define

from oven import ToolContext
from oven.host import Host, HostWrapper, Process
from oven.host.thread_batch import run_alone
from oven.wording import some_of
from oven_app import ExtensionApi
from oven_app.features.sandbox.git.disarming import ENDING, set_aside
from oven_app.features.sandbox.git.leaving import Intent, intent_of, reason_to_leave
from oven_app.features.sandbox.git.repositories import Report, Repositories
from oven_app.features.sandbox.git.trail import Trail
from oven_app.features.sandbox.plan import Plan
from oven_app.safety.survey import Findings

T = TypeVar("T")

# So that a job's commits show, and a long command's stash outlives a killed oven.
_SECONDS_BETWEEN_LOOKS = 1
_SECONDS_FOR_JOBS = 5
_MAX_LISTED = 8


class GitCommands:
    def __init__(self, api: ExtensionApi, workspace: str, state: str) -> None:
        self.api, self.workspace = api, workspace
        self.repositories = Repositories(workspace, api.host.environ, state)
        self._running: set[Command] = set()
        self._is_watching = False
        self._refused: list[str] = []

    async def reason_to_leave(self, command: str) -> str:
        if "git" not in command:
            return ""
        arguments = command, self.workspace, self.repositories
        return await trio.to_thread.run_sync(reason_to_leave, *arguments)

    @asynccontextmanager
    async def command(
        self,
        context: ToolContext,
        plan: Plan,
        findings: Findings,
        look: Callable[[], Findings],
        then: Callable[[Plan], T],
    ) -> AsyncIterator[tuple["Command", T]]:
        """`look` searches the workspace again, and `then` gets the final plan. Both block."""
        command = Command(self, plan, Trail(plan), look if plan.writable else None)
        is_alone = not self._running

        def prepare() -> T:
            command.intent = intent_of(context.arguments["command"])
            frees_links = command.intent.removes_checkout
            command.plan = self.repositories.prepare(
                plan, findings, is_alone=is_alone, frees_links=frees_links
            )
            command.trail = Trail(command.plan)
            return then(command.plan)

        self._running.add(command)
        try:
            prepared = await run_alone(prepare)
        except BaseException:
            self._running.discard(command)
            raise
        if not self._is_watching:
            self._is_watching = True
            self.api.start_task(self._watch, lasting=True)
        try:
            yield command, prepared
        finally:
            command.has_returned = True
            command.note = await self.settle(command)

    async def settle(self, command: "Command") -> str:
        """Returns a note for the model."""
        try:
            with trio.CancelScope(shield=True):
                arguments = command, list(self._running), self._given_up()
                report = await run_alone(self._settle, *arguments)
        finally:
            if not command.processes:
                self._running.discard(command)
        self._refused += report.refused
        notes = []
        if self._refused and not command.is_told:  # a job's are told with the next command
            refused, self._refused = self._refused, []
            notes.append(
                f"oven undid {_some(refused)}, to protect the repository. The rest took effect. "
                "If that is needed too, call again with unsandboxed=true."
            )
        warnings = report.failures
        if report.disarmed:
            names = [path.removeprefix(f"{self.workspace}/") for path in report.disarmed]
            warnings.append(
                f"The new {_some(names)} would have been obeyed outside the sandbox, so oven set "
                f"that aside as *{ENDING}."
            )
        command.is_told = True
        for warning in warnings:
            self.api.warn(warning)
        return " ".join(notes + warnings)

    async def wait_for_jobs(self) -> None:
        """At the exit. Jobs are ending too, and what they did to git is in the sandbox's folder."""
        with trio.move_on_after(_SECONDS_FOR_JOBS, shield=True):
            while self._running:
                await trio.sleep(0.01)

    def _settle(self, command: "Command", running: list["Command"], named: set[str]) -> Report:
        """Blocks."""
        trails = {each: each.trail for each in running if command.look}
        written = {
            path
            for each, trail in trails.items()
            for path in trail.repositories(is_over=each is command and not each.processes)
        }
        report = self.repositories.settle(named, command.look, sorted(written))
        for path in filter(None, (trail.new_settings() for trail in trails.values())):
            with suppress(OSError):
                report.disarmed.append(set_aside(path))
        return report

    def _given_up(self) -> set[str]:
        return {name for command in self._running for name in command.intent.given_up}

    async def _watch(self) -> None:
        try:
            while self._running:
                await trio.sleep(_SECONDS_BETWEEN_LOOKS)
                settle = self.repositories.settle
                report = await trio.to_thread.run_sync(settle, self._given_up(), None)
                self._refused += report.refused
        finally:
            self._is_watching = False


@define(eq=False)
class Command:
    owner: GitCommands
    plan: Plan
    trail: Trail
    look: Callable[[], Findings] | None  # None if it can write nothing
    intent: Intent = Factory(Intent)
    note: str = ""
    is_told: bool = False
    processes: int = 0
    has_returned: bool = False  # its processes may go on as a job

    def watching(self, host: Host) -> Host:
        return _WatchedHost(host, self)


class _WatchedHost(HostWrapper):
    def __init__(self, inner: Host, command: Command) -> None:
        super().__init__(inner)
        self._command = command

    @asynccontextmanager
    async def spawn(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str]
    ) -> AsyncIterator[Process]:
        command = self._command
        command.processes += 1
        try:
            async with self.inner.spawn(argv, cwd=cwd, env=env) as process:
                yield process
        finally:
            command.processes -= 1
            if command.has_returned:
                await command.owner.settle(command)


def _some(names: list[str]) -> str:
    return some_of(list(dict.fromkeys(names)), _MAX_LISTED)
