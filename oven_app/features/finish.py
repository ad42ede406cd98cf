"""`finish`: an answer that is given only if the calls before it go well, which saves a request.

The model writes it without having seen their results. So whatever it could not have expected
sends it those results instead.
"""

from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from oven import Agent, Capability, Mode, Tool, ToolCall, ToolContext, ToolError, ToolResult, tool
from oven.hooks import RunCall
from oven.lazy import lazy
from oven_app import ExtensionApi
from oven_app.safety.policy import is_builtin_bash
from oven_app.stages import WrapCall

if TYPE_CHECKING:
    from oven_app.safety import exit_codes
else:
    exit_codes = lazy("oven_app.safety.exit_codes")

NAME = "finish"
_NEED_NO_READING = ("todo_write", "memory_write", "memory_forget", NAME)
_FAR = 1_000  # an order beyond that of any other hook of its stage
_GO_ON = "Go on, or answer in the light of the results."


class Step:
    """What is known of the calls of a reply that holds a `finish`."""

    def __init__(self, calls: list[ToolCall]) -> None:
        self.calls = calls
        self.own_texts: dict[tuple[str, str | None], str] = {}  # as the tools wrote them
        self.doubts: list[str] = []
        self.answer = ""


class Finishing:
    def __init__(self) -> None:
        self._steps: dict[Agent, Step] = {}

    @asynccontextmanager
    async def around_calls(self, agent: Agent, calls: list[ToolCall]) -> AsyncIterator[None]:
        if all(call.name != NAME for call in calls):
            yield
            return
        step = self._steps[agent] = Step(calls)
        try:
            yield
        finally:
            del self._steps[agent]
        last = agent.history.messages[-1]
        if not (step.answer and isinstance(last, ToolResult)):
            return
        # Hooks and late errors can add to the result of `finish` itself.
        if step.doubts or _fault_in(NAME, last):
            agent.note(f"Your answer was not sent after all. {_GO_ON}")
        else:
            agent.answer(step.answer)

    def inside_hooks(self, context: ToolContext, run: RunCall) -> Awaitable[ToolResult]:
        """Sees each call as it really runs, and its result before anything is added."""

        async def look_at(step: Step) -> ToolResult:
            result = await run(context)
            step.own_texts[context.call.id, context.path] = result.text
            if doubt := _doubt_about(context, result):
                step.doubts.append(doubt)
            return result

        step = self._steps.get(context.agent)
        return look_at(step) if step else run(context)

    def outside_hooks(self, context: ToolContext, run: RunCall) -> Awaitable[ToolResult]:
        async def compare(step: Step) -> ToolResult:
            result = await run(context)
            if context.arguments.get("baseline"):  # the sandbox takes that argument out
                step.doubts.append("a baseline run has to be read")
            elif result.text != step.own_texts.get((context.call.id, context.path)):
                step.doubts.append(f"a result of {context.tool.name} has a remark")
            return result

        step = self._steps.get(context.agent)
        return compare(step) if step else run(context)

    def as_tool(self) -> Tool:
        # No argument stands for the call, as an answer that is not sent must not be shown.
        @tool(Capability.READ, exclusive=True, subject="none", hidden_from=_only_reads)
        async def finish(context: ToolContext, answer: str) -> ToolResult:
            """Put this last in the reply that has your final edits and check (joined by && only).
            If they all succeed, the turn ends with this answer, which saves a step. If not, you get
            their results."""
            if not (step := self._steps.get(context.agent)):  # it came through `tool_call`
                raise ToolError(f"Not sent. Call {NAME} directly, or answer without it.")
            if doubt := _reason_to_go_on(context, step):
                said = f"Not sent, as {doubt}. {_GO_ON}"
            else:
                step.answer, said = answer.strip(), "Sent." if answer.strip() else "It is empty."
            return ToolResult("", details={"hidden": True}).with_asides(said)

        return finish


def _only_reads(agent: Agent) -> bool:
    return agent.rights is Mode.ASK


def _doubt_about(context: ToolContext, result: ToolResult) -> str:
    called = context.tool
    if is_builtin_bash(called) and "exit_code" in result.details:
        if exit_codes.may_hide_failure(context.arguments["command"]):
            return "an exit code covers only commands that are joined by &&"
        return ""
    if called.name == "job" and context.arguments.get("action") == "stop":
        return ""
    if called.name in _NEED_NO_READING or (called.capability is Capability.WRITE and context.path):
        return ""
    return f"the result of {called.name} has to be read"


def _reason_to_go_on(context: ToolContext, step: Step) -> str:
    if step.calls[-1].id != context.call.id:
        return "it is not the last call"
    if not context.agent.steps:  # some results may be from the last process, and unseen here
        return "oven was restarted meanwhile"
    for call, result in context.agent.history.latest_results():
        if fault := _fault_in(call.name, result):
            return fault
    return step.doubts[0] if step.doubts else ""


def _fault_in(name: str, result: ToolResult) -> str:
    if result.is_error:
        return f"{name} failed"
    parts = result.details.get("parts", [result.details])
    return "there are new errors" if any(each.get("new_errors") for each in parts) else ""


def register(api: ExtensionApi) -> None:
    finishing = Finishing()
    api.add_tool(finishing.as_tool())
    api.around_calls(finishing.around_calls, order=-_FAR)
    api.wrap_call(finishing.outside_hooks, order=-_FAR)
    api.wrap_call(finishing.inside_hooks, stage=WrapCall.CONFINE, order=_FAR)
