"""One call's way to its result: look-up, arguments, the gate, the wrappers, the tool."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

import trio
from attrs import evolve

from oven.asking import NOBODY_TO_ASK, Answer, Approval, Request
from oven.calling import call_function
from oven.errors import BadCall, LimitReached, OvenError, ToolError, explain, root_cause
from oven.events import CallDenied, CallStarted, OutputDelta
from oven.gate import Decision, Verdict, judge_together
from oven.history import cancelled
from oven.hooks import RunCall, WrapCall
from oven.host.protocol import expand_path, one_moment
from oven.messages import ToolCall, ToolResult
from oven.parts import run_parts
from oven.schema import InvalidValue
from oven.tooling import Capability, Parts, Tool, ToolContext
from oven.wording import clip

if TYPE_CHECKING:
    from oven.agent import Agent

log = logging.getLogger(__name__)

ASK_INSTEAD = "Do not try it another way; ask what they want instead."
MAX_RESULT_CHARS = 40_000
MAX_PARTS = 500
MAX_VALUES_ON_THE_LOOP = 500  # checking more would hold up every other session and the UI


class Invocation:
    """Any call of any tool goes through `run`, so that the gate judges them all."""

    def __init__(
        self,
        agent: "Agent",
        call: ToolCall,
        wait_for_turn_to_ask: Callable[[], Awaitable[None]] = trio.lowlevel.checkpoint,
    ) -> None:
        tool = {tool.name: tool for tool in agent.tools}.get(call.name)
        if tool and tool.forward and not call.problem and not agent.hides(tool):
            tool, call = tool.forward(call)
        self.agent, self.call, self._tool = agent, call, tool
        self._wait_for_turn_to_ask = wait_for_turn_to_ask
        self._started_at: float | None = None
        self.seconds = 0.0
        self.subject = tool.subject_of(call) if tool else ""
        on_files = tool.capability if tool and (tool.path or tool.parts) else None
        self.reads = on_files is Capability.READ
        self.rewrites = on_files is Capability.WRITE
        # It changes nothing, so it can start over to get its answer.
        self._only_asks = bool(tool and tool.asks_user and tool.capability is Capability.READ)

    async def is_exclusive(self) -> bool:
        """Whether no other call of its reply may run beside it."""
        exclusive = self.rewrites or (self._tool.exclusive if self._tool else False)
        if not callable(exclusive):
            return exclusive
        try:
            return bool(await call_function(exclusive, self.call))
        except Exception:  # the arguments are not checked yet; `run` says what is wrong with them
            return True

    async def run(self, cleared: Callable[[], None] = lambda: None) -> ToolResult:
        """Turns failures into results. Calls `cleared` once it has nothing more to ask."""
        with self.agent.tracer.call(self.agent, self.call) as trace:
            trace(result := await self._run(cleared))
            return result

    async def _run(self, cleared: Callable[[], None]) -> ToolResult:
        try:
            with one_moment() if self.reads or self.rewrites else nullcontext():
                contexts = await self._prepare()
                if denial := await self._pass_gate(contexts):
                    return denial
                if not contexts[0].tool.asks_user:
                    cleared()
                result = await self._execute(contexts)
        except Exception as error:
            result = failed_result(self.call.name, error)
        text = clip(result.text, MAX_RESULT_CHARS) if result.text.strip() else "(no output)"
        return result if text is result.text else evolve(result, text=text)

    def cancelled(self) -> ToolResult:
        return cancelled(self.call.id, had_begun=self._started_at is not None)

    async def _prepare(self) -> list[ToolContext]:
        """The call, or each of its parts."""
        agent, call, tool = self.agent, self.call, self._tool
        if tool is None or agent.hides(tool):
            names = ", ".join(spec.name for spec in agent.visible_tools())
            raise BadCall(f"There is no tool named {call.name!r}. Use one of: {names}.")
        if call.problem:
            raise ToolError(call.problem)
        try:
            arguments = await _parsed(tool, call.arguments)
            parts = tool.parts.split(arguments) if tool.parts else []
            checked = [each.parse(written) for each, written in parts]
        except InvalidValue as error:
            raise BadCall(f"{error}. Call {_signature(tool)} again.") from None
        if not parts:
            return [await self._context(tool, call, arguments)]
        if len(parts) > MAX_PARTS:
            raise BadCall(f"One call can make {MAX_PARTS} edits. Send fewer at a time.")
        return [
            await self._context(each, ToolCall(call.id, each.name, written), arguments, call)
            for (each, written), arguments in zip(parts, checked, strict=True)
        ]

    async def _context(
        self, tool: Tool, call: ToolCall, arguments: dict[str, Any], part_of: ToolCall | None = None
    ) -> ToolContext:
        agent, path = self.agent, None
        if tool.path:
            written = arguments.get(tool.path) or "."
            path = await agent.host.resolve(expand_path(agent.host, agent.workspace, written))

        def progress(text: str) -> None:
            agent.emit(OutputDelta(text, call.id))

        return ToolContext(
            agent, tool, call, arguments, path, agent.host, self._ask, progress, part_of
        )

    async def _pass_gate(self, contexts: list[ToolContext]) -> ToolResult | None:
        """Returns the result of a call that may not run."""
        verdict = await judge_together(contexts)
        if verdict.decision is Decision.ASK and self.agent.ask:
            await self._wait_for_turn_to_ask()
            # An earlier answer or a change of mode may have settled it meanwhile.
            verdict = await judge_together(contexts)
        if verdict.decision is Decision.ASK or self.agent.progress.was_refused(self.call):
            verdict = await self._ask_approval(contexts, verdict)
        if verdict.decision is Decision.RUN:
            return None
        self.agent.emit(CallDenied(self.call, self.subject, verdict.reason))
        text, asides = f"Denied. {verdict.reason}", ("Denied. ", ASK_INSTEAD, NOBODY_TO_ASK)
        return ToolResult(text, is_error=True, summary="denied", asides=asides)

    async def _ask_approval(self, contexts: list[ToolContext], verdict: Verdict) -> Verdict:
        if not self.agent.ask:
            return Verdict(Decision.DENY, f"{verdict.reason} That needs approval. {NOBODY_TO_ASK}")
        tool = self._tool or contexts[0].tool
        if tool.parts and contexts[0].part_of:
            diff = await tool.parts.preview(contexts)
        else:
            diff = await tool.preview(contexts[0]) if tool.preview else ""
        approval = Approval(
            tool.name,
            self.subject,
            verdict.reason,
            diff,
            verdict.rule,
            self.call.id,
            bool(verdict.remember_for_session),
        )
        answer = await self.agent.progress.ask(self.agent.ask, approval, self.call.id)
        if not answer.allow:
            return Verdict(Decision.DENY, f"The user said no. {answer.text or ASK_INSTEAD}")
        if answer.always and verdict.remember:
            await verdict.remember(answer.text or verdict.rule)
        elif answer.session and verdict.remember_for_session:
            verdict.remember_for_session(verdict.rule)
        # The mode may have been narrowed while the request was shown.
        latest = await judge_together(contexts)
        return latest if latest.decision is Decision.DENY else Verdict(Decision.RUN)

    async def _ask(self, request: Request) -> Answer:
        if not self.agent.ask:
            raise ToolError(NOBODY_TO_ASK)
        await self._wait_for_turn_to_ask()
        if self._only_asks:
            return await self.agent.progress.ask(self.agent.ask, request, self.call.id)
        return await self.agent.ask(request)

    async def _execute(self, contexts: list[ToolContext]) -> ToolResult:
        parts = self._tool.parts if self._tool and contexts[0].part_of else None
        async with self.agent.rewrite_lock if self.rewrites else nullcontext():
            await trio.lowlevel.checkpoint_if_cancelled()
            if not self._only_asks:
                await self.agent.progress.begins(self.call)
            self._started_at = trio.current_time()
            self.agent.emit(CallStarted(self.call, self.subject))
            try:
                if parts:
                    return await run_parts(contexts, _through_wrappers, partial(_run_all, parts))
                return await _through_wrappers(contexts[0], _run_tool)
            finally:
                self.seconds = trio.current_time() - self._started_at


async def _parsed(tool: Tool, written: dict[str, Any]) -> dict[str, Any]:
    values: list[object] = [written]
    for value in values:  # which grows
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
        if len(values) > MAX_VALUES_ON_THE_LOOP:
            return await trio.to_thread.run_sync(tool.parse, written, abandon_on_cancel=True)
    return tool.parse(written)


def failed_result(tool_name: str, error: Exception) -> ToolResult:
    """What the model reads of an error. A limit is raised again, as it ends the turn."""
    cause = root_cause(error)
    if isinstance(cause, LimitReached):
        raise error
    if not isinstance(cause, OvenError | OSError):
        log.error("%s failed", tool_name, exc_info=error)
    return _as_result(error)


def _as_result(error: BaseException) -> ToolResult:
    return ToolResult(explain(error), is_error=True).setting_aside(getattr(error, "aside", ""))


async def _through_wrappers(context: ToolContext, run: RunCall) -> ToolResult:
    for wrap in reversed(list(context.agent.hooks.wrap_call)):
        run = partial(_wrapped, wrap, run)
    try:
        return await run(context)
    except Exception as error:
        return failed_result(context.tool.name, error)


def _wrapped(wrap: WrapCall, inner: RunCall, context: ToolContext) -> Awaitable[ToolResult]:
    return wrap(context, inner)


async def _run_tool(context: ToolContext) -> ToolResult:
    """Expected failures become results here, so that the wrappers see their text too."""
    try:
        return await context.tool.run(context)
    except (ToolError, OSError, SystemExit) as error:  # argparse, for one, calls `sys.exit`
        return _as_result(error)


async def _run_all(parts: Parts, contexts: list[ToolContext]) -> list[ToolResult]:
    try:
        return await parts.run(contexts)
    except (ToolError, OSError) as error:
        return [_as_result(error)] * len(contexts)


def _signature(tool: Tool) -> str:
    parameters = tool.spec.parameters
    required = parameters.get("required", ())
    names = (name if name in required else f"{name}?" for name in parameters.get("properties", ()))
    return f"{tool.name}({', '.join(names)})"
