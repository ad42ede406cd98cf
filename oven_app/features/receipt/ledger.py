"""The changes and checks of one turn, by any of its agents."""

import os
import re
import stat
from contextlib import suppress
from hashlib import sha256
from typing import Any, NamedTuple, TypedDict, cast

import trio
from attrs import evolve

from oven import Agent, Capability, OvenError, ToolContext, ToolResult
from oven.hooks import RunCall
from oven.host.thread_batch import run_alone
from oven_app import Change, Check, ExtensionApi, TurnResult
from oven_app.extensions.services import Baseline, ChangedFiles, FileVersion, RequiredCheck
from oven_app.features.receipt.old_failures import FailedRun, compare
from oven_app.features.receipt.outcomes import Outcome, read_command
from oven_app.features.receipt.wording import NOTHING_DONE, receipt_line
from oven_app.project.generated import is_generated
from oven_app.safety.policy import is_builtin_bash

MAX_CHECKS = 10
_PROSE = re.compile(
    r"(?i).*\.(md|markdown|rst|adoc)|(?!(.*/)?(requirements|constraints|cmakelists)).*\.txt"
    r"|(.*/)?(readme|licen[cs]e|copying|notice|authors|changes|changelog|news|\.gitignore)"
)


class State(NamedTuple):
    """Of a file that the turn has changed."""

    change: Change
    version: str  # differs whenever the file does


_Code = dict[str, str]  # a version for each changed file that could be checked, by its shown path


class Facts(TypedDict):
    """JSON, as it lasts through a restart."""

    written: dict[str, tuple[str, str]]  # by file tools, for when undo cannot say: kind and version
    checks: dict[str, tuple[Outcome, str]]  # by masked command, with a digest of the code it saw
    last_checked: _Code
    has_run_program: bool
    has_reminded: bool
    has_claimed_fix: bool


class Ledger:
    def __init__(self, api: ExtensionApi, kept: dict[str, Any]) -> None:
        self._api, self._workspace = api, api.agent.workspace
        self._undo = api.services(ChangedFiles) if api.host.is_local else []
        if not kept:
            kept.update(written={}, checks={}, last_checked={})
            kept.update(has_run_program=False, has_reminded=False, has_claimed_fix=False)
        self.facts = cast(Facts, kept)
        self._written = self.facts["written"]
        self._failed_run: FailedRun | None = None  # of the latest step
        self._compared: set[str] = set()
        self.knows_all = bool(self._undo)
        self.times_insisted = 0

    async def record(self, context: ToolContext, run: RunCall) -> ToolResult:
        if context.tool.capability is Capability.WRITE and context.path:
            return await self._record_write(context, context.path, run)
        began, result = trio.current_time(), await run(context)
        if is_builtin_bash(context.tool) and not context.arguments.get("baseline"):
            outcome = await self._record_command(context.arguments["command"], result)
            if outcome == "failed" and context.agent.is_main:
                command, workdir = context.arguments["command"], context.arguments.get("workdir")
                seconds = trio.current_time() - began
                self._failed_run = FailedRun(command, workdir or "", result.text, seconds)
            if outcome == "skipped":
                return result.with_asides("[Nearly all tests were skipped, so this shows little.]")
        return result

    async def tell_of_old_failures(self, agent: Agent) -> None:
        run, self._failed_run = self._failed_run, None
        if not (run and self._api.services(Baseline) and _code_of(await self._files())):
            return
        if found := await compare(agent, run, self._compared):
            agent.note(found)
            self._api.notify(found)

    async def _record_write(self, context: ToolContext, path: str, run: RunCall) -> ToolResult:
        was_there = bool(self._undo) or await self._is_there(path)
        result = await run(context)
        if not result.is_error:
            earlier = self._written.get(path)
            was_there = earlier[0] != "added" if earlier else was_there
            is_there = bool(self._undo) or await self._is_there(path)
            self._written.pop(path, None)
            if was_there or is_there:
                kind = self._change(path, was_there, is_there).kind
                self._written[path] = kind, os.urandom(8).hex()
        return result

    async def _is_there(self, path: str) -> bool:
        with suppress(OSError):
            return await self._api.host.stat(path) is not None
        return False

    async def _record_command(self, command: str, result: ToolResult) -> Outcome | None:
        is_required = any(each.command == command for each in self._api.services(RequiredCheck))
        runs_program, outcome = await run_alone(read_command, command, result)
        self.facts["has_run_program"] |= runs_program
        if is_required and "exit_code" in result.details and outcome != "skipped":
            outcome = "failed" if result.is_error else "passed"
        if outcome:
            code = self.facts["last_checked"] = _code_of(await self._files())
            checks, shown = self.facts["checks"], self._api.mask(command)
            checks.pop(shown, None)
            checks[shown] = outcome, _digest(code)
            self.facts["checks"] = dict([*checks.items()][-MAX_CHECKS:])
        return outcome

    async def _files(self) -> dict[str, State]:
        if self.knows_all:
            try:
                changes = await self._undo[-1].in_turn()
            except OvenError:
                self.knows_all = False
            else:
                return {
                    path: State(
                        self._change(path, _is_file(before), _is_file(after), sure), str(after)
                    )
                    for path, before, after, sure, is_built in changes
                    if (_is_file(before) or _is_file(after))
                    and not is_generated(path, self._workspace)
                    and (path in self._written or not is_built)
                }
        return {
            path: State(self._change(path, kind != "added", kind != "deleted"), version)
            for path, (kind, version) in self._written.items()
        }

    def _change(self, path: str, was_there: bool, is_there: bool, is_sure: bool = True) -> Change:
        shown = path.removeprefix(f"{self._workspace}/").encode(errors="replace").decode()
        return Change(
            shown, ("modified" if was_there else "added") if is_there else "deleted", not is_sure
        )

    async def summary(self) -> tuple[tuple[Change, ...], tuple[Check, ...], list[str]]:
        """With the files that could be checked, and were changed after the last check."""
        now = await self._files()
        code, then = _code_of(now), self.facts["last_checked"]
        unchecked = sorted(path for path in then | code if then.get(path) != code.get(path))
        checks = tuple(
            Check(self._api.mask(command), outcome, stale=seen != _digest(code))
            for command, (outcome, seen) in self.facts["checks"].items()
        )
        return tuple(now[path].change for path in sorted(now)), checks, unchecked

    async def add_receipt(self, result: TurnResult) -> TurnResult:
        changes, checks, unchecked = await self.summary()
        is_partial = self.facts["has_run_program"] and not self.knows_all
        line = receipt_line(changes, checks, has_code=bool(unchecked), is_partial=is_partial)
        if not line and not is_partial and self.facts["has_claimed_fix"]:
            line = NOTHING_DONE
        return evolve(result, changes=changes, checks=checks, receipt=line)


def _is_file(version: FileVersion | None) -> bool:
    return version is not None and not stat.S_ISDIR(version.mode)


def _code_of(files: dict[str, State]) -> _Code:
    """Doubt about who changed a file is no change to it."""
    return {
        change.path: f"{change.kind} {version}"
        for change, version in files.values()
        if change.path[0] != "/" and not _PROSE.fullmatch(change.path)
    }


def _digest(code: _Code) -> str:
    return sha256(ascii(sorted(code.items())).encode()).hexdigest()[:16]
