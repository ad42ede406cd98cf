"""A task's `setup` and `check`. They have the model's rights, and no part in its conversation.

A tasks file grants no rights, and a check runs whatever the model wrote.
"""

from typing import cast

from attrs import evolve

from oven import Agent, ToolCall, ToolContext, ToolResult
from oven.gate import Decision, judge
from oven.hooks import WrapCall as Wrapper
from oven.invoke import Invocation
from oven.tools.jobs import Jobs
from oven_app.errors import ConfigError
from oven_app.extensions.api import ExtensionApi
from oven_app.runtime.registry import Slots
from oven_app.stages import WrapCall

SECONDS = 1_800
# Undo would take the set-up for the model's work, and the filter would store the check's output.
_NEEDED = {WrapCall.MASK, WrapCall.CONFINE}


class TaskCommands:
    """In the task's own app, as the sandbox's /tmp and caches last only as long as that."""

    def register(self, api: ExtensionApi) -> None:
        self._api = api

    async def require_rights(self, key: str, command: str) -> None:
        """So that no model is paid for work that cannot be graded."""
        agent, call = self._agent(key), _call(key, command)
        if not (bash := {tool.name: tool for tool in agent.tools}.get("bash")) or agent.hides(bash):
            raise ConfigError(f"The task's `{key}` needs the `bash` tool, which is switched off.")
        arguments = bash.parse(call.arguments)
        context = ToolContext(
            agent, bash, call, arguments, None, agent.host, self._api.ask, _ignore
        )
        verdict = await judge(context)
        if verdict.decision is not Decision.RUN:
            raise ConfigError(
                f"The task's `{key}` may not run. {verdict.reason} It has the model's rights; "
                "see --allow and --mode."
            )

    async def run(self, key: str, command: str) -> ToolResult:
        return await Invocation(self._agent(key), _call(key, command)).run()

    async def stop_jobs(self) -> None:
        await self._api.service(Jobs).stop_all()

    def _agent(self, name: str) -> Agent:
        hooks = self._api.agent.hooks
        needed = cast("Slots[Wrapper]", hooks.wrap_call).in_stages(*_NEEDED)
        return self._api.new_agent(name, hooks=evolve(hooks, wrap_call=needed))


def _call(key: str, command: str) -> ToolCall:
    return ToolCall(key, "bash", {"command": command, "timeout": SECONDS})


def _ignore(_: str) -> None:
    """Judging makes no output."""
