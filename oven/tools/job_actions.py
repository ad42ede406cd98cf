"""The `job` tool. Typing is a tool of its own behind the same name, as it runs things."""

from typing import TYPE_CHECKING, Annotated, Literal

import trio
from attrs import evolve

from oven.errors import ToolError
from oven.lazy import lazy, loaded
from oven.messages import ToolCall, ToolResult
from oven.timeouts import Timeout
from oven.tooling import Capability, Tool, ToolContext, tool

if TYPE_CHECKING:
    from oven.tools import job_waiting
    from oven.tools.jobs import Job, Jobs
else:
    job_waiting = lazy("oven.tools.job_waiting")

END_OF_INPUT = "\x04"  # Ctrl-D
_NO_TERMINAL = "It has no terminal, so a REPL answers only if started like `python -i`."


def job_tool(jobs: "Jobs") -> Tool:
    def forward(call: ToolCall) -> tuple[Tool, ToolCall]:
        return (typing if _types(call.arguments) else job), call

    @tool(Capability.READ, subject="name", exclusive=True, forward=forward)
    async def job(
        name: str = "",
        action: Literal["read", "await", "write", "stop"] = "read",
        input: Annotated[str, "Lines to write"] = "",
        until: str = "",
        timeout: Annotated[float, "Seconds"] = 120,
    ) -> ToolResult:
        """Get a background job's new output, await its end or regex `until`, write to it or
        stop it. No name lists the jobs."""
        if _types({"action": action, "input": input}):  # it passed the gate as a read
            raise ToolError("To write to a job, call `job` directly, with action=write.")
        if not name:
            return ToolResult(jobs.listing())
        found = jobs.get(name)
        if action == "stop":
            await found.stop()
        elif until:
            return await await_output(found, until, timeout)
        elif action == "await":
            with Timeout(timeout):
                await found.wait()
        return _report(found)

    async def write(context: ToolContext) -> ToolResult:
        given = context.arguments
        found, seconds = jobs.get(given.get("name", "")), given.get("timeout", 120)
        return await _write(found, given.get("input", ""), given.get("until", ""), seconds)

    typing = evolve(job, capability=Capability.EXECUTE, run=write, subject="input", forward=None)
    return job


def is_typing(candidate: Tool) -> bool:
    return candidate.capability is Capability.EXECUTE and candidate.run.__module__ == __name__


def _types(arguments: dict[str, object]) -> bool:
    action = arguments.get("action")
    return action == "write" or (bool(arguments.get("input")) and action != "stop")


async def await_output(job: "Job", until: str, seconds: float, since: int = 0) -> ToolResult:
    waiting = await loaded(job_waiting)
    with Timeout(seconds):
        if await waiting.printed(job, until, since):
            return _report(job)
    if not job.running:
        return _report(job, "`until` did not match.")
    hint = "" if job.printed_bytes else f" {_NO_TERMINAL}"
    return _report(job, f"`until` did not match within {seconds:g} s.{hint}")


async def _write(job: "Job", text: str, until: str, seconds: float) -> ToolResult:
    waiting = await loaded(job_waiting)
    if job.running and not job.input:
        raise ToolError(f"{job.name} takes no input. Only one started with `background` does.")
    if not (job.was_typed_to or waiting.is_at_prompt(job)):
        await waiting.started(job)
    since, prompts = job.printed_bytes, waiting.is_at_prompt(job)
    lines = text.removesuffix(END_OF_INPUT)
    if not lines.endswith("\n") and text != END_OF_INPUT:
        lines += "\n"
    if problem := await _send(job, lines, seconds, then_close=text.endswith(END_OF_INPUT)):
        return evolve(_report(job, problem), is_error=True)
    if until:
        return await await_output(job, until, seconds, since)
    with Timeout(seconds):
        await waiting.answered(job, since, lines.count("\n"), prompts=prompts)
    return _report(job, _NO_TERMINAL if job.running and not job.printed_bytes else "")


async def _send(job: "Job", lines: str, seconds: float, *, then_close: bool) -> str:
    """Says what went wrong, if anything."""
    if not (job.running and job.input):
        return "It has ended, so nothing was written."
    job.was_typed_to = True
    try:
        with Timeout(seconds) as limit:
            await job.input.send_all(lines.encode(errors="replace"))
        if then_close and not limit.expired:
            await job.input.aclose()
    except (trio.BrokenResourceError, trio.ClosedResourceError):
        return "Its input is closed, so nothing was written."
    except trio.BusyResourceError:
        return "Another agent is writing to it. Try again."
    return "It is not reading its input, and got only a part." if limit.expired else ""


def _report(job: "Job", note: str = "") -> ToolResult:
    job.reported = not job.running
    text = job.read().rstrip("\n") or "(no new output)"
    status = f"{job.name}: {job.status}" + (f". {note}" if note else "")
    return ToolResult(text, summary=job.status).with_asides(f"[{status}]")
