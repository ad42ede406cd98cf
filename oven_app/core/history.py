"""Reading and naming the conversation, and moving between sessions."""

from functools import cache, partial
from typing import TYPE_CHECKING

from oven import Message
from oven.lazy import lazy
from oven_app.commands import GetHistory, PreviewSession, SearchSessions
from oven_app.errors import CommandError
from oven_app.extensions.api import ExtensionApi
from oven_app.replies import Reply
from oven_app.sessions import titles

if TYPE_CHECKING:
    from oven_app.core import resuming
else:
    resuming = lazy("oven_app.core.resuming")


def register(api: ExtensionApi) -> None:
    others = cache(lambda: resuming.Resuming(api))

    def get_history(command: GetHistory) -> tuple[Message, ...]:
        messages = api.agent.history.messages
        skipped = 0 if command.last is None else max(len(messages) - command.last, 0)
        return tuple(messages[skipped:])

    def show_title(_: object = None) -> None:
        if api.state.title != api.session.title:
            api.update_state(title=api.session.title)

    def rename(name: str) -> Reply:
        if not (title := " ".join(name.split())):
            return Reply("Type this session's new name.", draft=f"/rename {api.session.title}")
        if len(title) > titles.MAX_CHARS:
            raise CommandError(f"A name can have {titles.MAX_CHARS} characters. Shorten it.")
        api.session.rename(title)
        show_title()
        return Reply(f"This session is now called {title}.")

    async def new(_: str) -> str:
        await api.open_session()
        return "Started a new session."

    # A search holds the words of all sessions, which is not worth the memory after it.
    api.on_history(lambda _: others.cache_clear())
    api.after_turn(lambda _: others.cache_clear())
    api.on_history(show_title)
    api.before_request(show_title)
    api.add_command(GetHistory, get_history)
    api.add_command(SearchSessions, lambda command: others().search(command))
    api.add_command(PreviewSession, lambda command: others().preview(command))
    api.add_slash_command("rename", "Name this session", rename, usage="NAME")
    add = partial(api.add_slash_command, exclusive=True)
    add("new", "Start a new session", new)
    add("resume", "Go on with another session", lambda s: others().resume(s), usage="[id|name]")
    add("fork", "Go on with a copy of a session", lambda s: others().fork(s), usage="[id|name]")
    add("branches", "Go on with what an undo or rewind left", lambda s: others().branches(s))
