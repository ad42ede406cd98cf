"""Ctrl-B: a running command goes on as a job."""

import time

from prompt_toolkit.filters import Condition

from oven_app import (
    CallDoneEarly,
    CallEnded,
    CallStarted,
    Event,
    Lagged,
    MoveToBackground,
    TurnEnded,
)
from oven_tui.ui.client import Client
from oven_tui.ui.keys.keymap import Keymap
from oven_tui.ui.render import notes
from oven_tui.ui.render.text import Line
from oven_tui.ui.submission import Submission
from oven_tui.ui.terminal import Terminal

HINT_AFTER_SECONDS = 2


class BackgroundKey:
    def __init__(
        self, terminal: Terminal, client: Client, submission: Submission, keymap: Keymap
    ) -> None:
        self._keymap = keymap
        self._started: dict[str, float] = {}  # by the id of each running command
        # In a draft it moves the cursor, as in any shell.
        self._applies = Condition(lambda: client.is_busy and not terminal.composer.buffer.text)
        terminal.keys.add("c-b", filter=self._applies)(
            lambda _: submission.send(MoveToBackground())
        )
        client.on_event.append(self._take)

    def lines(self, width: int) -> list[Line]:
        key, now = self._keymap.name_of("ctrl-b"), time.monotonic()
        is_slow = any(now - since > HINT_AFTER_SECONDS for since in self._started.values())
        if not (key and is_slow and self._applies()):
            return []
        return notes.hint(f"{key} moves it to the background", width)

    def _take(self, event: Event) -> None:
        match event:
            case CallStarted(call) if call.name in ("bash", "!"):
                if not any(map(call.arguments.get, ("baseline", "until"))):
                    self._started[call.id] = time.monotonic()
            case CallEnded(call):
                self._started.pop(call.id, None)
            case CallDoneEarly(call_id):
                self._started.pop(call_id, None)
            case TurnEnded() | Lagged():
                self._started.clear()
