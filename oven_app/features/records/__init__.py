"""Accounting for sessions: listing them, showing what happened in one, and deleting them."""

import trio
from attrs import frozen

from oven import Agent
from oven_app.commands import Reply
from oven_app.extensions.api import ExtensionApi
from oven_app.features import preload
from oven_app.sessions.records import Record


@frozen
class RunLimits(Record):
    """What a turn ran under, saved whenever it changes. The fields are also the settings' keys."""

    carried = True
    mode: str = ""
    max_steps: int | None = None
    budget: float | None = None


def register(api: ExtensionApi) -> None:
    configured = api.config.peek(RunLimits)

    def save_limits(agent: Agent) -> None:
        limits = RunLimits(agent.gate.mode.value, configured.max_steps, configured.budget)
        if limits != api.session.latest(RunLimits):
            api.session.append(limits)

    async def slash_sessions(arguments: str) -> Reply:
        await preload(f"{__name__}.sessions")
        from oven_app.features.records.sessions import run

        return await trio.to_thread.run_sync(run, api, arguments.split())

    async def slash_show(arguments: str) -> Reply:
        await preload(f"{__name__}.show")
        from oven_app.features.records.show import run

        return await trio.to_thread.run_sync(run, api, arguments.split())

    api.before_request(save_limits, order=-3000)  # before any limit can end the turn
    api.add_slash_command(
        "sessions", "List or delete sessions", slash_sessions, usage="[all|rm ID|prune]"
    )
    api.add_slash_command(
        "show", "Show a session's status, limits and result", slash_show, usage="[id]"
    )
