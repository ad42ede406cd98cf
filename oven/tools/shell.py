"""Running shell commands that cannot hang on input, flood memory or be lost track of."""

import errno
import math
import os
import re
import sys
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from functools import lru_cache, partial
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, TypeVar

import trio
from attrs import evolve
from trio.abc import SendStream

from oven.errors import ToolError
from oven.host import Host, Process, expand_path
from oven.lazy import lazy
from oven.messages import ToolCall, ToolResult
from oven.timeouts import Timeout
from oven.tooling import Capability, Tool, ToolContext, tool
from oven.tools.job_actions import await_output
from oven.tools.jobs import Job, Jobs
from oven.wording import count

if TYPE_CHECKING:
    from oven.tools import output as outputs
    from oven.tools import versions
else:
    outputs = lazy("oven.tools.output")
    versions = lazy("oven.tools.versions")

T = TypeVar("T")

DEFAULT_TIMEOUT = 120
MAX_TIMEOUT = 3_600
TIMED_OUT = 124  # the exit code that timeout(1) gives

# With no terminal and no `-i`, it would take its input for a script, and never prompt.
_BARE_REPL = (
    r"(?:cd [\w./~-]+ && )?(?:\w+=[\w./:-]* |(?:uv|poetry|pdm|pipenv) run )*"
    r"(?:[\w./~-]*/)?(?:python[\d.]*(?: -[quB])*|node)\s*"
)
_NO_INTERACTION = {
    **dict.fromkeys(("EDITOR", "VISUAL"), "false"),
    # Git then takes the message or plan that it proposed, and refuses an empty one.
    **dict.fromkeys(("GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER"), "cat"),
    "GIT_TERMINAL_PROMPT": "0",
    "TERM": "dumb",
    "PYTHONUNBUFFERED": "1",  # or a timeout would find Python's output still in its buffer
}


def bash_tool(jobs: Jobs | None = None, only_reads: Callable[[str], bool] | None = None) -> Tool:
    def could_write(call: ToolCall) -> bool:
        # Jobs are numbered in the order started.
        starts_job = call.arguments.get("background") or call.arguments.get("until")
        return bool(starts_job or not only_reads or not only_reads(call.arguments["command"]))

    @tool(Capability.EXECUTE, subject="command", exclusive=could_write)
    async def bash(
        context: ToolContext,
        command: str,
        workdir: str = "",
        timeout: Annotated[float, "Seconds, default 120"] = DEFAULT_TIMEOUT,
        background: Annotated[bool, "Run as a job, with no timeout"] = False,
        until: Annotated[str, "Run as a job, and await this output"] = "",
        unsandboxed: Annotated[bool, "Only after the sandbox blocked it"] = False,
        baseline: Annotated[bool, "Run as before this turn's edits; leaves no trace"] = False,
        keep: Annotated[tuple[str, ...], "Paths baseline keeps, like new tests"] = (),
    ) -> ToolResult:
        """Run a command in a new shell in the workspace, with no input."""
        if baseline:  # a sandbox that has seen to it passes on false
            raise ToolError("`baseline` is not available here. Nothing ran. Go on without it.")
        if keep:
            raise ToolError("`keep` goes only with `baseline`. Nothing ran.")
        host, cwd = context.host, await working_folder(context)
        if workdir and not ((found := await host.stat(cwd)) and found.kind == "folder"):
            raise ToolError(f"There is no folder {cwd}. Make it first, or leave out `workdir`.")
        seconds = min(timeout, MAX_TIMEOUT) if timeout > 0 else DEFAULT_TIMEOUT
        if background or until:
            job = await _start_job(host, command, cwd, jobs)
            first = await await_output(job, until, seconds) if until else ToolResult("")
            text = f"Started job {job.name}.\n{first.text}".rstrip("\n")
            return evolve(first, text=text, summary=job.name, details={"job": job.name})
        return await run_command(
            host,
            command,
            cwd,
            timeout=seconds,
            progress=context.progress,
            jobs=jobs,
            # The files that a baseline sees are gone once its call returns.
            job_after=None if context.call.arguments.get("baseline") else math.inf,
        )

    return bash


async def working_folder(context: ToolContext) -> str:
    """Where a call of `bash` starts."""
    host, workspace = context.agent.host, context.agent.workspace
    written = context.arguments.get("workdir")
    return await host.resolve(expand_path(host, workspace, written)) if written else workspace


async def run_command(
    host: Host,
    command: str,
    cwd: str,
    *,
    timeout: float | None,
    progress: Callable[[str], None],
    jobs: Jobs | None = None,
    job_after: float | None = None,
) -> ToolResult:
    """Returns when the shell exits. What it leaves running becomes a job, if there is a table.

    With `job_after`, so does the command itself: after so many seconds, or when the user says so.
    """
    output, notes, code = outputs.Output(), [], None
    details = versions.printing(command)
    async with AsyncExitStack() as stack:
        process = await _start(stack, host, host.spawn, command, cwd)
        waiting = jobs.foreground(job_after) if jobs and job_after else trio.CancelScope()
        with Timeout(math.inf if timeout is None else timeout), waiting as wait:
            await outputs.pump(process, output, progress)
            code = await process.wait()
        if jobs and wait.cancelled_caught:
            job = _hand_over(stack, jobs, command, partial(_attend_command, process))
            return _moved_to_background(job, output)
        if code is None:
            notes.append(f"[Timed out after {timeout:g} s. Raise `timeout` or use `background`.]")
        elif jobs is not None:
            if await process.follow():
                job = _hand_over(stack, jobs, command, partial(_collect, process))
                notes.append(f"[It left processes running, as job {job.name}.]")
            else:  # one that ended just after the shell may have had more to say
                await outputs.pump(process, output, progress)
    text = output.take().rstrip("\n")
    summary = count(text.count("\n") + bool(text), "line")
    details |= {"timed_out": True} if code is None else {}
    if code != 0:
        summary = "timed out" if code is None else f"exit code {code}"
        code = TIMED_OUT if code is None else code
        notes.append(f"[Exit code {code}]")
    result = ToolResult(text, code != 0, summary=summary, details={"exit_code": code, **details})
    return result.with_asides(*notes)


def _moved_to_background(job: Job, output: "outputs.Output") -> ToolResult:
    note = f"[The user moved it to the background, as job {job.name}. You are told when it ends.]"
    text, summary = output.take().rstrip("\n"), f"goes on as {job.name}"
    return ToolResult(text, summary=summary, details={"job": job.name}).with_asides(note)


async def _start_job(host: Host, command: str, cwd: str, jobs: Jobs | None) -> Job:
    if jobs is None:
        raise ToolError("There are no background jobs in this run. Use no `background` or `until`.")
    line = f"{command.rstrip()} -i" if re.fullmatch(_BARE_REPL, command) else command
    async with AsyncExitStack() as stack:
        process, keyboard = await _start_with_input(stack, host, line, cwd)
        job = _hand_over(stack, jobs, command, partial(_attend_command, process))
        job.input = keyboard
    return job


async def _start_with_input(
    stack: AsyncExitStack, host: Host, command: str, cwd: str
) -> tuple[Process, SendStream | None]:
    """Without an input, on a host that cannot give one."""
    try:
        if hasattr(host, "talk"):
            talk = await _start(stack, host, host.talk, command, cwd)
            return talk.process, talk.input
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
    return await _start(stack, host, host.spawn, command, cwd), None


async def _start(
    stack: AsyncExitStack,
    host: Host,
    start: Callable[..., AbstractAsyncContextManager[T]],
    command: str,
    cwd: str,
) -> T:
    env = command_environment(host.environ, cwd)
    try:
        return await stack.enter_async_context(start(["bash", "-c", command], cwd=cwd, env=env))
    except ValueError:
        raise ToolError(
            "The command holds a NUL, or a character that the locale lacks. Use an escape."
        ) from None
    except OSError as error:
        if error.errno == errno.E2BIG:
            raise ToolError("The command is too long. Write it to a file and run that.") from None
        if await host.stat(cwd) is None:
            raise ToolError(
                f"The working folder {cwd} was deleted or moved, so no command can start in it. "
                "Restore it, or restart oven in another folder."
            ) from None
        raise


def _hand_over(
    stack: AsyncExitStack,
    jobs: Jobs,
    command: str,
    attend: Callable[[Job], Awaitable[str]],
) -> Job:
    """The job takes the process's context, and with it the duty to end the tree."""
    owner = AsyncExitStack()

    async def work(job: Job) -> str:
        try:
            return await attend(job)
        finally:
            await owner.aclose()

    job = jobs.start("bash", command, work)
    owner.push_async_exit(stack.pop_all())
    return job


async def _attend_command(process: Process, job: Job) -> str:
    await _collect(process, job)
    await process.follow()
    await _collect(process, job)
    return f"exit code {await process.wait()}"


async def _collect(process: Process, job: Job) -> str:
    while chunk := await process.read():
        job.add_output(chunk)
    return "ended"


def command_environment(environ: Mapping[str, str], cwd: str) -> dict[str, str]:
    """The user's variables, less the virtual environment that only oven itself runs in."""
    env = {**environ, **_NO_INTERACTION}
    if sys.prefix == sys.base_prefix:
        return env
    if not (spellings := _foreign_environment(sys.prefix, cwd)):
        return env
    if env.get("VIRTUAL_ENV", "").rstrip("/") in spellings:
        del env["VIRTUAL_ENV"]
        env.pop("VIRTUAL_ENV_PROMPT", None)
    if "PATH" in env:
        own = {f"{spelling}/bin" for spelling in spellings}
        env["PATH"] = ":".join(part for part in env["PATH"].split(":") if part not in own)
    return env


@lru_cache(8)
def _foreign_environment(prefix: str, cwd: str) -> tuple[str, ...]:
    """Its spellings; none if it is the project's own."""
    venv = PurePath(os.path.realpath(prefix))
    is_own = venv.is_relative_to(cwd) or PurePath(cwd).is_relative_to(venv.parent)
    return () if is_own else (prefix, str(venv))
