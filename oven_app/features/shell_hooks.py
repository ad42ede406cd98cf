"""Shell commands from the settings that run around calls, after a turn, or when oven asks."""

import re
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Literal

import trio
from attrs import evolve, field

from oven import Approval, OvenError, ToolContext, ToolError, ToolResult
from oven.errors import explain
from oven.frozen import frozen
from oven.hooks import RunCall
from oven.lazy import lazy
from oven.values import to_json
from oven.wording import clip
from oven_app import ConfigError
from oven_app.config.settings import positive
from oven_app.events import Asked
from oven_app.extensions.api import ExtensionApi
from oven_app.replies import TurnResult
from oven_app.safety.policy import Policy
from oven_app.safety.tool_names import covers, misspelt_tool

if TYPE_CHECKING:
    from oven_app import filtering
    from oven_app.extensions import hook_runner
else:
    filtering = lazy("oven_app.filtering")
    hook_runner = lazy("oven_app.extensions.hook_runner")

MAX_VARIABLE_BYTES = 100_000  # Linux takes no variable over 128 kB
MAX_OUTPUT_CHARS = 4_000


@frozen
class ShellHook:
    on: Literal["before_call", "after_call", "turn_end", "request"]
    run: str
    tools: tuple[str, ...] = ("*",)
    timeout: float = field(default=60.0, validator=positive)

    @property
    def names(self) -> list[str]:
        """Claude Code joins them, as in "Edit|Write"."""
        return re.findall(r"[^|,\s]+", ",".join(self.tools).lower())

    def is_for(self, tool: str) -> bool:
        return any(
            fnmatchcase(tool.lower(), name) or covers(name, tool, restricts=True)
            for name in self.names
        )


@frozen
class HookSettings:
    hooks: tuple[ShellHook, ...] = ()  # shell commands for a formatter, a guard or a notification


class ShellHooks:
    def __init__(self, api: ExtensionApi, hooks: tuple[ShellHook, ...]) -> None:
        self._api, self._hooks = api, hooks

    def check_names(self, cause: str) -> None:
        tools = self._api.service(Policy).tools
        for hook in self._hooks:
            if problem := misspelt_tool(hook.names, tools):
                message = f"In the `tools` of the hook `{hook.run}`: {problem}"
                if hook.on == "before_call" and cause == "session":
                    raise ConfigError(message)
                self._api.warn(message)

    async def around_call(self, context: ToolContext, run: RunCall) -> ToolResult:
        name = context.tool.name
        mine = [hook for hook in self._hooks if any(map(hook.is_for, context.names))]
        if not any(hook.on in ("before_call", "after_call") for hook in mine):
            return await run(context)
        arguments = to_json(context.call.arguments)
        facts = {
            "tool": name,
            "path": context.path or "",
            "subject": context.tool.subject_of(context.call),
            "arguments": arguments.decode() if len(arguments) <= MAX_VARIABLE_BYTES else "",
        }
        if not facts["arguments"] and any(hook.on == "before_call" for hook in mine):
            size = f"over {MAX_VARIABLE_BYTES:,} bytes of arguments"
            raise ToolError(f"Blocked. The user's hook cannot check {size}. Use smaller calls.")
        for hook in mine:
            if hook.on == "before_call" and (failure := await self._failure_of(hook, facts)):
                return ToolResult(f"Blocked. {failure}", is_error=True, summary="blocked by a hook")
        result = await run(context)
        succeeded = not result.is_error
        for hook in mine:
            is_due = hook.on == "after_call" and succeeded
            if is_due and (failure := await self._failure_of(hook, facts)):
                result = evolve(result, text=f"{result.text}\n{failure}")
        return result

    async def after_turn(self, result: TurnResult) -> None:
        await self._announce("turn_end", status=result.status, text=result.error or result.text)

    async def on_request(self, asked: Asked) -> None:
        request = asked.request
        text = request.subject if isinstance(request, Approval) else getattr(request, "text", "")
        await self._announce("request", text=text)

    async def _announce(self, moment: str, text: str, **facts: str) -> None:
        facts["text"] = clip(text, MAX_OUTPUT_CHARS).replace("\0", "")
        for hook in self._hooks:
            if hook.on == moment and (failure := await self._failure_of(hook, facts)):
                self._api.warn(failure)

    async def _failure_of(self, hook: ShellHook, facts: dict[str, str]) -> str:
        api = self._api
        facts = {**facts, "session": api.session.id}
        variables = {f"OVEN_{name.upper()}": value for name, value in facts.items()}
        try:
            ran = await hook_runner.run_hook(api, hook.run, variables, hook.timeout)
        except (OvenError, OSError) as error:
            return f"The user's hook `{hook.run}` could not run: {explain(error)}"
        if ran.code is None:
            return f"The user's hook `{hook.run}` took over its timeout of {hook.timeout:g} s."
        if ran.code == 0:
            return ""
        text = f"{ran.output}\n[Exit code {ran.code}]".lstrip("\n")
        output = await trio.to_thread.run_sync(filtering.excerpt, text, MAX_OUTPUT_CHARS)
        return f"The user's hook `{hook.run}` failed:\n{output}"


def register(api: ExtensionApi) -> None:
    if configured := api.config.read(HookSettings).hooks:
        hooks = ShellHooks(api, configured)
        api.on_history(hooks.check_names)
        api.wrap_call(hooks.around_call)
        api.after_turn(hooks.after_turn)
        api.observe(hooks.on_request, Asked)
