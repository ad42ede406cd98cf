"""The sandbox of one app: started on first need, and put around one call at a time."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager

import trio
from attrs import evolve

from oven import Capability, Mode, ToolContext, ToolError, ToolResult
from oven.hooks import RunCall
from oven.host import Host, HostWrapper, Process, expand_path
from oven_app import ExtensionApi, explain
from oven_app.features.sandbox import Options
from oven_app.features.sandbox.bubblewrap import open_bubblewrap
from oven_app.features.sandbox.explaining import blame_sandbox
from oven_app.features.sandbox.git import planted_in
from oven_app.features.sandbox.home import may_be_writable
from oven_app.features.sandbox.network import Network, open_network
from oven_app.features.sandbox.plan import Backend, Confine, NoSandbox, Plan
from oven_app.features.sandbox.planning import make_plan, needed_paths
from oven_app.safety.files import FileRules
from oven_app.safety.paths import is_within
from oven_app.safety.policy import Policy
from oven_app.safety.rules import matches
from oven_app.safety.secrets import SECRET_WORDS
from oven_app.safety.survey import MAX_FOLDERS, Findings

_SECRET_NAME = re.compile(
    rf"({SECRET_WORDS})S?(?![A-Z])|(^|_)(PASS|PAT|AUTH|COOKIE|DSN)(_|$)|_PWD$"
)
_PASSWORD_IN_URL = re.compile(r"://[^/\s:@]*:[^/\s@]+@")


def open_backend(host: Host, workspace: str) -> AbstractAsyncContextManager[Backend]:
    if sys.platform != "linux":
        raise NoSandbox("There is one only on Linux; a Linux virtual machine has it.")
    return open_bubblewrap(host, workspace)


class Sandbox:
    def __init__(self, api: ExtensionApi) -> None:
        self._api, self._policy = api, api.service(Policy)
        self.options = Options()
        self.caches_are_stale = False
        self._backend: Backend | None = None
        self._network: Network | None = None
        self._problem: str | None = None  # None until the first start has ended
        self._starting: trio.Event | None = None
        self._resolved: dict[Options, tuple[Options, list[str]]] = {}

    async def problem(self) -> str:
        """Why there is no sandbox; empty if there is one."""
        if not self.options.enabled:
            return "It is turned off by `sandbox.enabled`."
        if not self._api.host.is_local:
            return "Commands run on a host that oven cannot confine."
        if self._problem is None:
            await self._start()
        return self._problem or ""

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
                open_backend(self._api.host, self._policy.workspace) as backend,
                open_network(self._api, backend.loopback) as self._network,
            ):
                self._backend, self._problem, self._starting = backend, "", None
                started.set()
                try:
                    await backend.wait_stopped()
                finally:
                    self._backend = None
        except (NoSandbox, OSError) as error:
            problem = explain(error)
        finally:
            if not started.is_set():
                # Once a call may have passed the gate as confined, the answer must not change.
                self._problem = problem if self._problem is None else self._problem
                self._starting = None
                started.set()

    @property
    def other_tmp(self) -> str:
        return f"Sandboxed commands have another /tmp: {self._backend and self._backend.temporary}."

    async def temporary_file(self, context: ToolContext) -> str | None:
        """The file in the commands' temporary folder that a file tool's path refers to, if any."""
        path, backend = context.path, self._backend
        is_file_tool = context.tool.capability in (Capability.READ, Capability.WRITE)
        if not (path and backend and is_file_tool) or context.agent.rights is Mode.AUTO:
            return None
        if is_within(path, backend.temporary):
            return path
        if not is_within(path, "/tmp") or is_within(path, self._policy.workspace):
            return None
        twin = await self._api.host.resolve(backend.temporary + path.removeprefix("/tmp"))
        is_there = is_within(twin, backend.temporary) and await self._policy.is_file(twin)
        return twin if is_there else None

    async def run(self, context: ToolContext, run: RunCall) -> ToolResult:
        if not self._backend:
            await self._start()
        if not (backend := self._backend) or not (network := self._network):
            raise ToolError("The sandbox stopped and would not start again. Restart oven.")
        if self.caches_are_stale:
            self.caches_are_stale = False
            await backend.refresh_caches()
        files, is_read_only = await self._policy.file_rules(), context.agent.rights is Mode.ASK

        def survey_and_plan() -> tuple[Findings, Plan]:
            findings = self._policy.surveyor.run(files)
            return findings, make_plan(files, findings, *self._paths(), read_only=is_read_only)

        findings, plan = await trio.to_thread.run_sync(survey_and_plan, abandon_on_cancel=True)
        if not self._policy.surveyor.is_complete:
            self._api.warn(
                f"The workspace has over {MAX_FOLDERS:,} folders. In the deepest, the sandbox "
                "does not hide .env files or protect nested repositories."
            )
        host = _ConfiningHost(context.host, backend, await backend.prepare(plan), self.options)
        result = await network.run(evolve(context, host=host), run)
        if not is_read_only and may_be_writable(files):
            await self._check_new_repositories(files, findings)
        if result.details.get("exit_code") is None:
            return result
        command = context.arguments["command"]
        note = blame_sandbox(command, result, files, findings, is_read_only=is_read_only)
        return _with_note(result, note)

    async def run_unconfined(self, context: ToolContext, run: RunCall) -> ToolResult:
        if self._network and context.tool.name == "job":
            return await self._network.run_patiently(context, run)
        if temporary := await self.temporary_file(context):
            return await run(evolve(context, path=temporary))
        result, path = await run(context), context.path or ""
        self.caches_are_stale |= context.tool.name == "bash"
        in_hosts_tmp = is_within(path, "/tmp") and not is_within(path, self._policy.workspace)
        if in_hosts_tmp and self._backend and context.agent.rights is not Mode.AUTO:
            return _with_note(result, self.other_tmp)
        return result

    def _paths(self) -> tuple[Options, list[str]]:
        """The options with real paths, and the needed paths. Cached, as commands can make links."""
        host, workspace, options = self._api.host, self._policy.workspace, self.options

        def real(paths: Sequence[str]) -> tuple[str, ...]:
            return tuple(os.path.realpath(expand_path(host, workspace, path)) for path in paths)

        if options not in self._resolved:
            writable, readable = real(options.writable), real(options.readable)
            resolved = Options(writable=writable, readable=readable, hidden=real(options.hidden))
            self._resolved = {options: (resolved, needed_paths(workspace, host.environ))}
        return self._resolved[options]

    async def _check_new_repositories(self, files: FileRules, before: Findings) -> None:
        """A `.git` that the command made was not read-only, so it may hold hooks or settings."""

        def look() -> list[str]:
            new = set(self._policy.surveyor.run(files).control) - set(before.control)
            return [found for path in sorted(new) for found in planted_in(path)]

        if planted := await trio.to_thread.run_sync(look, abandon_on_cancel=True):
            names = ", ".join(map(files.shown, planted))
            self._api.warn(f"A command made {names}, which git obeys. Read it before you run git.")


def _with_note(result: ToolResult, note: str) -> ToolResult:
    return evolve(result, text=f"{result.text}\n[{note}]".lstrip("\n")) if note else result


class _ConfiningHost(HostWrapper):
    def __init__(self, inner: Host, backend: Backend, confine: Confine, options: Options) -> None:
        super().__init__(inner)
        self._backend, self._confine, self._kept = backend, confine, options.variables

    def spawn(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str]
    ) -> AbstractAsyncContextManager[Process]:
        env = {
            name: value
            for name, value in env.items()
            if not _is_withheld(name, value) or any(matches(name, kept) for kept in self._kept)
        }
        env |= {**self._backend.variables, "TMPDIR": self._backend.temporary}
        return self.inner.spawn(self._confine(argv, cwd), cwd=cwd, env=env)


def _is_withheld(name: str, value: str) -> bool:
    name = name.upper()
    if name.startswith("GIT_CONFIG_KEY_"):
        return False  # the name of a setting, and git fails without it
    is_secret = _SECRET_NAME.search(name) or _PASSWORD_IN_URL.search(value)
    return bool(is_secret)
