"""The picker for sessions, where the app searches and the selected one has a preview."""

from collections.abc import Callable
from contextlib import suppress

from prompt_toolkit.key_binding import KeyPressEvent

from oven.wording import count
from oven_app import OvenError, PreviewSession, Reply, SearchSessions
from oven_tui.ui.client import Client
from oven_tui.ui.dialogs.picker import Picker
from oven_tui.ui.render import notes
from oven_tui.ui.render.text import Line
from oven_tui.ui.terminal import Terminal

PREVIEW_ROWS = 6


class SessionPicker(Picker):
    """One search and one preview run at a time, each for what is wanted by the time it starts."""

    def __init__(
        self, terminal: Terminal, client: Client, reply: Reply, pick: Callable[[str], None]
    ) -> None:
        super().__init__(terminal, reply.text, reply.choices, pick)
        self._client, self._line = client, reply.sessions_for
        self._searched, self._unread = "", len(reply.choices)
        self._is_searching = self._is_previewing = False
        self._accepted: KeyPressEvent | None = None  # Enter came before the search had answered
        self._preview = PreviewSession(""), ""
        self._narrow(None)

    def below(self, width: int) -> list[Line]:
        wanted, (previewed, text) = self._wanted_preview(), self._preview
        if wanted and wanted != previewed and not self._is_previewing:
            self._is_previewing = True
            self._terminal.spawn(self._fetch_preview(wanted))
        *rows, keys = super().below(width) if self._menu.choices or not self._unread else [[]]
        if self._unread and self._searched:
            rows += notes.hint(f"Searching {count(self._unread, 'more session')}…", width)
        if wanted and wanted.id == previewed.id and text:
            rows.append([])
            passages = text.split("\n")
            for passage in passages:
                rows += notes.hint(passage, width)[: PREVIEW_ROWS // len(passages)]
        return [*rows, [], keys]

    def _wanted_preview(self) -> PreviewSession | None:
        choice = self._menu.selected
        return PreviewSession(choice.value.partition(" ")[2], self._searched) if choice else None

    async def _fetch_preview(self, command: PreviewSession) -> None:
        try:
            self._preview = command, (await self._client.send(command)).text
        except OvenError as error:
            self._preview = command, str(error)
        self._is_previewing = False
        self._terminal.redraw()

    def _narrow(self, _: object) -> None:
        if not self._is_searching:
            self._is_searching = True
            self._terminal.spawn(self._search())

    async def _search(self) -> None:
        with suppress(OvenError):  # the app is closing
            while self in self._terminal.dialogs and (self._unread or self._is_behind()):
                text = self.field.buffer.text
                self._show(text, await self._client.send(SearchSessions(text, self._line)))
                if self._accepted and self._menu.choices and not self._is_behind():
                    break
        self._is_searching = False
        if (event := self._accepted) and self in self._terminal.dialogs:
            self._accepted = None
            super()._accept(event)

    def _is_behind(self) -> bool:
        return self.field.buffer.text != self._searched

    def _show(self, text: str, reply: Reply) -> None:
        """More matches for the same words leave the selection where the user has moved it."""
        choices = reply.choices if text.strip() else self._choices
        kept = self._menu.selected if text == self._searched and self._menu.index else None
        self._searched, self._unread = text, reply.data["unread"]
        self._menu.show(choices)
        if kept in choices:
            self._menu.index = choices.index(kept)
        self._terminal.redraw()

    def _accept(self, event: KeyPressEvent) -> None:
        if self._is_searching and (self._is_behind() or not self._menu.choices):
            self._accepted = event
        else:
            super()._accept(event)
