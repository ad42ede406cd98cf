"""Accounting for sessions: listing them, showing what happened in one, and deleting them."""

from typing import TYPE_CHECKING

import trio
from attrs import frozen

from oven import Agent
from oven.lazy import lazy, loaded
from oven_app.commands import Reply
from oven_app.extensions.api import ExtensionApi
from oven_app.sessions.records import Record
from oven_app.stages import BeforeRequest

if TYPE_CHECKING:
    from oven_app.features.records import sessions, show
else:
    sessions = lazy("oven_app.features.records.sessions")
    show = lazy("oven_app.features.records.show")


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
        await loaded(sessions)
        return await trio.to_thread.run_sync(sessions.run, api, arguments.split())

    async def slash_show(arguments: str) -> Reply:
        await loaded(show)
        return await trio.to_thread.run_sync(show.run, api, arguments.split())

    api.before_request(save_limits, stage=BeforeRequest.RECORD)
    api.add_slash_command(
        "sessions", "List or delete sessions", slash_sessions, usage="[all|rm ID|prune]"
    )
    api.add_slash_command(
        "show", "Show a session's status, limits and result", slash_show, usage="[id]"
    )
