"""What the app wants the user to know."""

from oven_app import AppState, Event, Notice
from oven_tui.ui.client import Client
from oven_tui.ui.render import notes
from oven_tui.ui.terminal import Terminal


class Notices:
    """A warning comes as an event, in the state, or both, and is printed once."""

    def __init__(self, terminal: Terminal, client: Client) -> None:
        self._terminal, self._client = terminal, client
        self._known: tuple[str, ...] = ()
        client.on_event.append(self._take)
        client.on_state.append(self._follow)

    def _take(self, event: Event) -> None:
        if isinstance(event, Notice) and event.text not in self._client.state.warnings:
            look = notes.warning if event.level == "warning" else notes.remark
            self._terminal.scrollback.print(look(event.text, self._terminal.width), self)

    def _follow(self, state: AppState) -> None:
        for text in state.warnings:
            if text not in self._known:
                self._terminal.scrollback.print(notes.warning(text, self._terminal.width), self)
        self._known = state.warnings
