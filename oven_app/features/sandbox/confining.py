"""The sandbox of one app: started on first need, and put around one call at a time."""

import os
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING

import trio
from attrs import evolve

from oven import Mode, ToolContext, ToolError, ToolResult
from oven.gate import Verdict
from oven.hooks import RunCall
from oven.host import Host, HostWrapper, Process, expand_path
from oven.host.processes import blocked_signals, started_with
from oven.host.programs import search_path
from oven.host.thread_batch import run_alone
from oven.lazy import lazy
from oven_app import ExtensionApi, Row, explain
from oven_app.features.sandbox import Options, home
from oven_app.features.sandbox.bubblewrap import open_bubblewrap
from oven_app.features.sandbox.explaining import (
    blame_refusal,
    blame_sandbox,
    tell_of_scratch,
    with_notes,
)
from oven_app.features.sandbox.file_access import FileAccess, is_builtin_file_tool
from oven_app.features.sandbox.git.commands import GitCommands
from oven_app.features.sandbox.granting import Grants
from oven_app.features.sandbox.layers import run_baseline
from oven_app.features.sandbox.network import OPEN_PORTS, Network, open_network
from oven_app.features.sandbox.pinning import pinned_folders
from oven_app.features.sandbox.plan import Backend, Confine, NoSandbox, Plan
from oven_app.features.sandbox.planning import Planner
from oven_app.features.sandbox.probe import probe
from oven_app.safety.files import FileRules
from oven_app.safety.paths import KEY_HEAD_BYTES, may_be_key
from oven_app.safety.policy import Policy
from oven_app.safety.survey import MAX_FOLDERS, Findings

if TYPE_CHECKING:
    from oven_app.features.sandbox import cures, recorder, seatbelt
else:
    cures = lazy("oven_app.features.sandbox.cures")
    recorder = lazy("oven_app.features.sandbox.recorder")
    seatbelt = lazy("oven_app.features.sandbox.seatbelt")

Withheld = Callable[[Mapping[str, str]], set[str]]


def open_backend(host: Host, workspace: str) -> AbstractAsyncContextManager[Backend]:
    if sys.platform == "darwin":
        return seatbelt.open_seatbelt()
    if sys.platform != "linux":
        raise NoSandbox("There is one only on Linux and macOS; a Linux virtual machine has it.")
    return open_bubblewrap(host, workspace)


@asynccontextmanager
async def _open_and_probe(host: Host, workspace: str) -> AsyncIterator[Backend]:
    async with open_backend(host, workspace) as backend:
        await probe(host, backend, workspace)
        yield backend


class Sandbox:
    def __init__(self, api: ExtensionApi) -> None:
        self._api, self._policy = api, api.service(Policy)
        self.options = Options()
        self.caches_are_stale = False
        self._backend: Backend | None = None
        self._network: Network | None = None
        self.git: GitCommands  # once there is a back end
        self._problem: str | None = None  # None until the first start has ended
        self._description = "", ""  # the back end's name and limits
        self._starting: trio.Event | None = None
        self._can_record = None if sys.platform == "linux" else False  # None until it is tried
        self._told_of: set[str] = set()  # places in the home folder that forget their writes
        self._planners: dict[Options, Planner] = {}
        self.grants = Grants(self._policy)

    @property
    def planner(self) -> Planner:
        """The options' paths are resolved only once, as commands can make links."""
        host, workspace, options = self._api.host, self._policy.workspace, self.options

        def real(paths: Sequence[str]) -> tuple[str, ...]:
            return tuple(os.path.realpath(expand_path(host, workspace, path)) for path in paths)

        if options not in self._planners:
            writable, readable = real(options.writable), real(options.readable)
            resolved = Options(writable=writable, readable=readable, hidden=real(options.hidden))
            self._planners = {options: Planner(self._policy.surveyor, resolved, host.environ)}
        return self._planners[options]

    @property
    def has_failed(self) -> bool:
        return bool(self._problem)

    async def problem(self) -> str:
        """Why there is no sandbox; empty if there is one."""
        if not self.options.enabled:
            return "It is turned off by `sandbox.enabled`."
        if not self._api.host.is_local:
            return "Commands run on a host that oven cannot confine."
        if self._problem is None:
            await self._start()
        return self._problem or ""

    async def report(self) -> Row:
        """For `oven doctor`."""
        if not (problem := await self.problem()):
            name, limits = self._description
            return Row(f"Sandbox: commands run in {name}. {limits}".rstrip(), "completed")
        lines = [f"Sandbox: none, so commands ask first. {problem}"]
        if problem == self._problem and sys.platform == "linux":
            path = search_path(self._api.host.environ, self._policy.workspace)
            machine = cures.Machine(path, is_root=os.getuid() == 0)
            lines.append(await trio.to_thread.run_sync(cures.cure, machine))
        return Row("\n".join(filter(None, lines)), "pending")

    async def _start(self) -> None:
        if self._starting is None:
            self._starting = trio.Event()
            self._api.start_task(self._run_backend, lasting=True)
        await self._starting.wait()

    async def _run_backend(self) -> None:
        started, problem = self._starting, "It stopped while it was starting."
        assert started is not None
        try:
            async with (
                _open_and_probe(self._api.host, self._policy.workspace) as backend,
                open_network(self._api, backend.loopback) as self._network,
            ):
                self.git = GitCommands(self._api, self._policy.workspace, backend.stand_in_folder)
                self._backend, self._problem, self._starting = backend, "", None
                self._description = backend.name, backend.limits
                started.set()
                try:
                    await backend.wait_stopped()
                finally:
                    self._backend = None
                    await self.git.wait_for_jobs()
        except (NoSandbox, OSError) as error:
            problem = explain(error)
        finally:
            if not started.is_set():
                # Once a call may have passed the gate as confined, the answer must not change.
                self._problem = problem if self._problem is None else self._problem
                self._starting = None
                started.set()

    async def can_record(self, context: ToolContext) -> bool:
        if self._can_record is None:
            plain = evolve(context, arguments={"command": ""})
            result = await self._run(plain, recorder.try_out, records=False)
            self._can_record = not result.is_error
        return self._can_record

    async def run(self, context: ToolContext, run: RunCall) -> ToolResult:
        return await self._run(context, run, records=await self.can_record(context))

    async def _run(self, context: ToolContext, run: RunCall, *, records: bool) -> ToolResult:
        if not self._backend:
            await self._start()
        if not (backend := self._backend) or not (network := self._network):
            raise ToolError("The sandbox stopped and would not start again. Restart oven.")
        if self.caches_are_stale:
            self.caches_are_stale = False
            self.planner.refresh()
            await backend.refresh_caches()
        files, is_read_only = await self._policy.file_rules(), context.agent.rights is Mode.ASK
        findings, plan = await self._plan(files, read_only=is_read_only)
        if not self._policy.surveyor.is_complete:
            self._api.warn(
                f"The workspace has over {MAX_FOLDERS:,} folders. In the deepest, the sandbox "
                "does not hide .env files or protect nested repositories."
            )
        if context.arguments.get("baseline"):

            async def run_in(confine: Confine, earlier: ToolContext) -> ToolResult:
                host = _ConfiningHost(context.host, backend, confine, self._withheld)
                return await network.run(evolve(earlier, host=host), run)

            is_secret = partial(self._is_secret, files)
            return with_notes(
                *await run_baseline(self._api, context, backend, plan, is_secret, run_in)
            )
        if records and plan.writable:  # or nobody could say that those writes do not last
            plan = plan._replace(scratch=home.scratch_folders(files))
        look = partial(self.planner.search_writable, files)
        with_git = self.git.command(context, plan, findings, look, backend.begin_preparing)
        async with with_git as (git, finish_preparing):
            confine = await finish_preparing()
            host = git.watching(context.host)
            if records and plan.writable:
                host = recorder.RecordingHost(host, git.trail)
            host = _ConfiningHost(host, backend, confine, self._withheld)
            result = await network.run(evolve(context, host=host), run)
        thrown_away = [path for path in git.trail.thrown_away() if path not in self._told_of]
        self._told_of.update(thrown_away)
        result = with_notes(result, git.note, tell_of_scratch(thrown_away))
        if result.details.get("exit_code") is None:
            return result
        command = context.arguments["command"]
        withheld = partial(self._withheld, context.host.environ)
        note = await self.grants.note(context, result, files, self.planner, plan, withheld)
        note = note or blame_sandbox(command, result, files, is_read_only=is_read_only)
        return with_notes(result, note or blame_refusal(command, result, backend.refusal))

    def _is_secret(self, files: FileRules, path: str, content: bytes) -> bool:
        head = content[:KEY_HEAD_BYTES] if may_be_key(path) else b""
        return files.is_secret(path, head) or self.planner.is_forbidden(files, path)

    async def _plan(self, files: FileRules, *, read_only: bool) -> tuple[Findings, Plan]:
        planner = self.planner

        def work() -> tuple[Findings, Plan]:
            findings, plan = planner.plan(files, read_only=read_only)
            pinned = pinned_folders(files, findings, planner.options.hidden, plan.writable)
            return findings, plan._replace(pinned=pinned)

        return await run_alone(work, abandon_on_cancel=True)

    async def read_only_host(self) -> Host | None:
        """For oven's own helpers, such as language servers. They get no way to the network."""
        if await self.problem() or not (backend := self._backend):
            return None
        _, plan = await self._plan(await self._policy.file_rules(), read_only=True)
        return _ConfiningHost(self._api.host, backend, await backend.prepare(plan), self._withheld)

    def _withheld(self, environ: Mapping[str, str]) -> set[str]:
        return self.grants.withheld(environ, self.options.variables)

    async def judge_path(self, context: ToolContext, verdict: Verdict) -> Verdict:
        async def start() -> Backend | None:
            return None if await self.problem() else self._backend

        return await FileAccess(self._policy, self.planner, context).judge(verdict, start)

    async def run_unconfined(self, context: ToolContext, run: RunCall) -> ToolResult:
        if self._network and context.tool.name == "job":
            return await self._network.run_patiently(context, run)
        if context.agent.rights is not Mode.AUTO and is_builtin_file_tool(context):
            return await FileAccess(self._policy, self.planner, context).run(run, self._backend)
        result = await run(context)
        self.caches_are_stale |= context.tool.name == "bash"
        return result


class _ConfiningHost(HostWrapper):
    def __init__(self, inner: Host, backend: Backend, confine: Confine, withheld: Withheld) -> None:
        super().__init__(inner)
        self._backend, self._confine, self._withheld = backend, confine, withheld

    def spawn(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str]
    ) -> AbstractAsyncContextManager[Process]:
        withheld = self._withheld(env)
        env = {name: value for name, value in env.items() if name not in withheld}
        env |= {**self._backend.variables, "TMPDIR": self._backend.temporary}
        ports = list(map(int, env.pop(OPEN_PORTS, "").split()))
        confined = self._backend.with_ports(self._confine(argv, cwd), ports)
        spawning = self.inner.spawn(confined, cwd=cwd, env=env)
        return started_with(spawning, (blocked_signals, self._backend.blocked_signals))
