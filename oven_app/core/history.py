"""Reading the conversation, and moving between sessions."""

import time

import trio

from oven import Message
from oven_app.commands import Choice, GetHistory, Reply
from oven_app.extensions.api import ExtensionApi
from oven_app.sessions.store import SessionSummary


def register(api: ExtensionApi) -> None:
    def get_history(command: GetHistory) -> tuple[Message, ...]:
        messages = api.agent.history.messages
        skipped = 0 if command.last is None else max(len(messages) - command.last, 0)
        return tuple(messages[skipped:])

    def as_choice(session: SessionSummary) -> Choice:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(session.updated))
        where = "" if session.workspace == api.agent.workspace else f"  {session.workspace}"
        return Choice(session.title or session.id, f"/resume {session.id}", when + where)

    async def new(_: str) -> str:
        await api.open_session()
        return "Started a new session."

    async def resume(session_id: str) -> Reply:
        if session_id:
            await api.open_session(session_id)
            return Reply(f"Resumed session {session_id}.")
        # Other folders' sessions follow this one's, so that a renamed project loses none.
        sessions = await trio.to_thread.run_sync(api.store.list)
        sessions.sort(key=lambda session: session.workspace != api.agent.workspace)
        choices = tuple(as_choice(session) for session in sessions if session.id != api.session.id)
        return Reply("Resume which session?" if choices else "No other session.", choices=choices)

    api.add_command(GetHistory, get_history)
    api.add_slash_command("new", "Start a new session", new, exclusive=True)
    api.add_slash_command(
        "resume", "Go on with another session", resume, usage="[id]", exclusive=True
    )
