"""Shift+Tab: the next mode."""

from oven_app import Mode, SetMode
from oven_tui.ui.client import Client
from oven_tui.ui.submission import Submission
from oven_tui.ui.terminal import Terminal

# No key leads into `auto`.
_NEXT = {Mode.ASK: Mode.PLAN, Mode.PLAN: Mode.AGENT, Mode.AGENT: Mode.ASK, Mode.AUTO: Mode.ASK}


class ModeKey:
    def __init__(self, terminal: Terminal, client: Client, submission: Submission) -> None:
        self._submission = submission
        self._reported = self._mode = client.state.mode  # quick presses run ahead of the state
        terminal.global_keys.add("s-tab")(lambda _: self._advance())
        client.on_state.append(lambda state: self._follow(state.mode))

    def _follow(self, mode: Mode) -> None:
        if mode is not self._reported:
            self._reported = self._mode = mode

    def _advance(self) -> None:
        self._mode = _NEXT[self._mode]
        self._submission.send(SetMode(self._mode))
