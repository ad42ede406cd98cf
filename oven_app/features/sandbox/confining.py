"""The sandbox of one app: started on first need, and put around one call at a time."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager

import trio
from attrs import evolve

from oven import Capability, Mode, ToolContext, ToolError, ToolResult
from oven.errors import explain
from oven.hooks import RunCall
from oven.host import Host, HostWrapper, Process, expand_path
from oven_app.extensions.api import ExtensionApi
from oven_app.features.sandbox import Options
from oven_app.features.sandbox.explaining import blame_sandbox, planted_in
from oven_app.features.sandbox.indexes import Indexes
from oven_app.features.sandbox.mounts import Extras, may_be_writable, mount_arguments, needed_paths
from oven_app.features.sandbox.namespaces import Namespaces, NoSandbox, open_namespaces
from oven_app.safety.files import FileRules
from oven_app.safety.paths import is_within
from oven_app.safety.policy import Policy
from oven_app.safety.rules import matches
from oven_app.safety.survey import MAX_FOLDERS, Findings

_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL)S?(?![A-Z])"
    r"|(^|_)(PASS|PAT|AUTH|COOKIE|DSN)(_|$)|_PWD$"
)
_PASSWORD_IN_URL = re.compile(r"://[^/\s:@]*:[^/\s@]+@")


class Sandbox:
    def __init__(self, api: ExtensionApi) -> None:
        self._api, self._policy = api, api.service(Policy)
        self.options = Options()
        self.caches_are_stale = False
        self._space: Namespaces | None = None
        self._problem: str | None = None  # None until the first start has ended
        self._starting: trio.Event | None = None
        self._extras: tuple[Options, Extras] | None = None
        self._indexes = Indexes()

    async def problem(self) -> str:
        """Why there is no sandbox; empty if there is one."""
        if not self.options.enabled:
            return "It is turned off by `sandbox.enabled`."
        if not self._api.host_is_local:
            return "Commands run on a host that oven cannot confine."
        if self._problem is None:
            await self._start()
        return self._problem or ""

    async def _start(self) -> None:
        if self._starting is None:
            self._starting = trio.Event()
            self._api.start_task(self._keep, lasting=True)
        await self._starting.wait()

    async def _keep(self) -> None:
        started, problem = self._starting, "It stopped while it was starting."
        assert started is not None
        try:
            async with open_namespaces(self._api.host, self._policy.workspace) as (space, keeper):
                self._space, self._problem, self._starting = space, "", None
                started.set()
                try:
                    await keeper.wait()
                finally:
                    self._space = None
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
        return f"Sandboxed commands have another /tmp: {self._space and self._space.temporary}."

    async def temporary_file(self, context: ToolContext) -> str | None:
        """What a file tool means in the commands' temporary folder, also by its name in /tmp."""
        path, space = context.path, self._space
        is_file_tool = context.tool.capability in (Capability.READ, Capability.WRITE)
        if not (path and space and is_file_tool) or context.agent.rights is Mode.AUTO:
            return None
        if is_within(path, space.temporary):
            return path
        if not is_within(path, "/tmp") or is_within(path, self._policy.workspace):
            return None
        twin = await self._api.host.resolve(space.temporary + path.removeprefix("/tmp"))
        is_there = is_within(twin, space.temporary) and await self._policy.is_file(twin)
        return twin if is_there else None

    async def run(self, context: ToolContext, run: RunCall) -> ToolResult:
        if not self._space:
            await self._start()
        if not (space := self._space):
            raise ToolError("The sandbox stopped and would not start again. Restart oven.")
        if self.caches_are_stale:
            self.caches_are_stale = False
            await space.refresh_caches()
        files, is_read_only = await self._policy.file_rules(), context.agent.rights is Mode.ASK

        def lay_out() -> tuple[Findings, list[str]]:
            findings = self._policy.surveyor.run(files)
            return findings, mount_arguments(space, files, findings, self._paths(), is_read_only)

        findings, mounts = await trio.to_thread.run_sync(lay_out, abandon_on_cancel=True)
        if not self._policy.surveyor.is_complete:
            self._api.warn(
                f"The workspace has over {MAX_FOLDERS:,} folders. In the deepest, the sandbox "
                "does not hide .env files or protect nested repositories."
            )
        mounts += await self._indexes.mounts(space, mounts, findings.secret + findings.unreadable)
        host = _ConfiningHost(context.host, space, mounts, self.options.variables)
        result = await run(evolve(context, host=host))
        can_write = not is_read_only and may_be_writable(files)
        if can_write:
            await self._check_new_repositories(files, findings)
        if result.details.get("exit_code") is None:
            return result
        command = context.arguments["command"]
        note = blame_sandbox(command, result, files, findings, is_read_only=is_read_only)
        return _with_note(result, note)

    async def run_unconfined(self, context: ToolContext, run: RunCall) -> ToolResult:
        if temporary := await self.temporary_file(context):
            return await run(evolve(context, path=temporary))
        result, path = await run(context), context.path or ""
        self.caches_are_stale |= context.tool.name == "bash"
        in_hosts_tmp = is_within(path, "/tmp") and not is_within(path, self._policy.workspace)
        if in_hosts_tmp and self._space and context.agent.rights is not Mode.AUTO:
            return _with_note(result, self.other_tmp)
        return result

    def _paths(self) -> Extras:
        if not self._extras or self._extras[0] != self.options:
            host, workspace, options = self._api.host, self._policy.workspace, self.options
            writable, readable, hidden = (
                [os.path.realpath(expand_path(host, workspace, path)) for path in paths]
                for paths in (options.writable, options.readable, options.hidden)
            )
            needed = needed_paths(workspace, host.environ)
            self._extras = options, Extras(writable, readable, hidden, needed)
        return self._extras[1]

    async def _check_new_repositories(self, files: FileRules, before: Findings) -> None:
        """A `.git` that did not exist yet could not be made read-only."""

        def look() -> list[str]:
            new = set(self._policy.surveyor.run(files).control) - set(before.control)
            return [found for path in sorted(new) for found in planted_in(path)]

        if planted := await trio.to_thread.run_sync(look, abandon_on_cancel=True):
            names = ", ".join(map(files.shown, planted))
            self._api.warn(f"A command made {names}, which git obeys. Read it before you run git.")


def _with_note(result: ToolResult, note: str) -> ToolResult:
    return evolve(result, text=f"{result.text}\n[{note}]".lstrip("\n")) if note else result


class _ConfiningHost(HostWrapper):
    def __init__(
        self, inner: Host, space: Namespaces, mounts: list[str], kept_variables: Sequence[str]
    ) -> None:
        super().__init__(inner)
        self._space, self._mounts, self._kept = space, mounts, kept_variables

    def spawn(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str]
    ) -> AbstractAsyncContextManager[Process]:
        env = {
            name: value
            for name, value in env.items()
            if not _is_withheld(name, value) or any(matches(name, kept) for kept in self._kept)
        }
        env |= {**self._space.cache_variables, "TMPDIR": self._space.temporary}
        confined = self._space.confine([*self._mounts, "--chdir", cwd], argv)
        return self.inner.spawn(confined, cwd=cwd, env=env)


def _is_withheld(name: str, value: str) -> bool:
    name = name.upper()
    if name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"):
        return True  # out of reach, and it would stand between a command and a local server
    if name.startswith("GIT_CONFIG_KEY_"):
        return False  # the name of a setting, and git fails without it
    return bool(_SECRET_NAME.search(name) or _PASSWORD_IN_URL.search(value))
