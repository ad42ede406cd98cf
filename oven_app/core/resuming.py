"""Picking a session, or a branch of this one, and going on with it or with a copy of it."""

import re
import time

import trio

from oven.wording import count
from oven_app.commands import PreviewSession, SearchSessions
from oven_app.errors import CommandError
from oven_app.extensions.api import ExtensionApi
from oven_app.replies import Choice, Reply
from oven_app.sessions import forking, titles, words
from oven_app.sessions.branches import left_branches
from oven_app.sessions.search import SessionSearch
from oven_app.sessions.store import SessionSummary

_READING_SECONDS = 0.1  # for each search as one types
_MOST_CHOICES = 200
_PASSAGES = 3
_FILES_STAY = "Files stay as they are."


class Resuming:
    def __init__(self, api: ExtensionApi) -> None:
        self._api = api
        self._search: SessionSearch | None = None  # from one key to the next in a picker

    async def resume(self, name: str) -> Reply:
        if name in ("", "--fork"):
            return await self._pick("/fork" if name else "/resume")
        await self._api.open_session(session_id := await self._id_of(name))
        return Reply(f"Resumed session {session_id}.")

    async def fork(self, name: str) -> Reply:
        api = self._api
        if not (name or api.session.is_written):
            raise CommandError("There is nothing to fork yet. To fork another session: /fork ID")
        source = await self._id_of(name) if name else api.session.id
        await api.open_session(await forking.fork(api.store, source, api.agent.workspace))
        return Reply(f"This is now a fork. The original is unchanged: /resume {source}")

    async def branches(self, number: str) -> Reply:
        api, source = self._api, self._api.session.id
        left = await trio.to_thread.run_sync(lambda: left_branches(api.session.read()))
        if not number:
            choices = [
                Choice(
                    titles.title_from(branch.last_prompt),
                    f"/branches {n}",
                    f"{count(branch.prompts, 'prompt')}, left {_when(branch.left_at)}",
                )
                for n, branch in enumerate(left, 1)
            ]
            title = "Go on with which branch?" if left else "No undo or rewind has left a branch."
            return Reply(title, choices=tuple(reversed(choices)))
        if not (re.fullmatch(r"[0-9]{1,9}", number) and 0 < int(number) <= len(left)):
            raise CommandError(f"There is no branch {number}. /branches lists them.")
        branch = left[int(number) - 1].number
        await api.open_session(await forking.fork(api.store, source, api.agent.workspace, branch))
        api.agent.note("This conversation was undone and then resumed. Files may have changed.")
        return Reply(f"That branch goes on as a fork. {_FILES_STAY} To go back: /resume {source}")

    async def search(self, command: SearchSessions) -> Reply:
        search = self._search = self._search or await self._new_search()
        seconds = _READING_SECONDS if command.text.strip() else _READING_SECONDS / 4
        found = await trio.to_thread.run_sync(search.find, command.text, seconds)
        choices = self._as_choices(found.sessions[:_MOST_CHOICES], command.line)
        return Reply(choices=choices, data={"matches": len(found.sessions), "unread": found.unread})

    async def preview(self, command: PreviewSession) -> Reply:
        arguments = self._api.store, command.id, command.text, _PASSAGES
        found = await trio.to_thread.run_sync(words.passages, *arguments, abandon_on_cancel=True)
        return Reply("\n".join(found))

    async def _pick(self, line: str) -> Reply:
        self._search = await self._new_search()
        if not (choices := self._as_choices(self._search.find("", seconds=0).sessions, line)):
            return Reply("No other session.")
        return Reply(f"{line[1:].title()} which session?", choices=choices, sessions_for=line)

    async def _new_search(self) -> SessionSearch:
        api = self._api

        def make() -> SessionSearch:
            others = [session for session in api.store.list() if session.id != api.session.id]
            # Other folders' sessions follow this one's, so that a renamed project loses none.
            others.sort(key=lambda session: session.workspace != api.agent.workspace)
            return SessionSearch(api.store, others)

        return await trio.to_thread.run_sync(make)

    def _as_choices(self, sessions: list[SessionSummary], line: str) -> tuple[Choice, ...]:
        def as_choice(session: SessionSummary) -> Choice:
            is_here = session.workspace == self._api.agent.workspace
            facts = _when(session.updated) + ("" if is_here else f"  {session.workspace}")
            return Choice(session.title or session.id, f"{line} {session.id}", facts)

        return tuple(map(as_choice, sessions))

    async def _id_of(self, name: str) -> str:
        api = self._api
        return await trio.to_thread.run_sync(titles.id_of, api.store, name, api.agent.workspace)


def _when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))
