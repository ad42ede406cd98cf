"""What approvals and questions share: no key that was meant for the draft can answer them."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable

from prompt_toolkit.filters import Condition
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from oven_app import Request, Respond
from oven_tui.ui.render import notes
from oven_tui.ui.render.text import Line, cut
from oven_tui.ui.terminal import Terminal
from oven_tui.ui.terminal.field import Field

# How long the keyboard must be still before the options appear and take keys.
PAUSE_SECONDS = 0.35
PAUSE_WITH_DRAFT_SECONDS = 0.8

# Gets the response, and whether Esc gave it.
Responder = Callable[[Respond, bool], None]


class RequestDialog(ABC):
    """It takes keys, and shows its options, only once the keyboard has been still for a moment.

    Until then it is hidden, unless the user keeps typing and so has to be told to pause.
    """

    def __init__(self, terminal: Terminal, request: Request, respond: Responder) -> None:
        self.terminal, self.composer = terminal, terminal.composer
        self.is_shown = self.is_ready = self.was_printed = False
        self.ready = Condition(lambda: self.is_ready)
        self.own_field: Field | None = None
        self._id, self._respond = request.id, respond
        self._timer: asyncio.TimerHandle | None = None
        self.keys = KeyBindings()
        for key in ("enter", "tab", "up", "down"):
            self.keys.add(key)(lambda _: None)
        self.keys.add("escape", filter=self.ready)(self._escape)
        terminal.app.key_processor.after_key_press += self._after_key
        terminal.composer.buffer.on_text_changed += self._draft_changed

    @property
    def field(self) -> Field:
        return self.own_field or self.composer.field

    def prepare(self, width: int) -> None:
        """Before each frame. A request that would not all be in view goes to the scrollback."""
        if not self._timer:  # only now, as a pager or an editor may have had the screen
            self._wait_for_pause()
        if self.is_shown and not self.was_printed:
            lines = self.request_lines(width) + self.option_lines(width) + self._hint(width)
            if sum(len(cut(line, width)) for line in lines) > self.terminal.rows_above_field:
                self.terminal.scrollback.print(self.printed_lines(width))
                self.was_printed = True

    def above(self, width: int) -> list[Line]:
        if not self.is_shown:
            return []
        options = self.option_lines(width) if self.is_ready else []
        return self.request_lines(width) + options + self._hint(width)

    def below(self, width: int) -> list[Line]:
        return []

    @abstractmethod
    def request_lines(self, width: int) -> list[Line]: ...

    @abstractmethod
    def printed_lines(self, width: int) -> list[Line]: ...

    @abstractmethod
    def option_lines(self, width: int) -> list[Line]: ...

    @abstractmethod
    def key_hints(self) -> str: ...

    def on_ready(self) -> None:
        self.is_shown = self.is_ready = True
        self.terminal.redraw()

    def answer(
        self, *, allow: bool = True, text: str = "", always: bool = False, session: bool = False
    ) -> None:
        self._respond(Respond(self._id, allow, text, always, session), False)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self.terminal.app.key_processor.after_key_press -= self._after_key
        self.composer.buffer.on_text_changed -= self._draft_changed

    def _hint(self, width: int) -> list[Line]:
        typing = "Pause typing to answer. Your draft is kept." if self.composer.buffer.text else ""
        return [*notes.hint(self.key_hints() if self.is_ready else typing, width), []]

    def _escape(self, _: KeyPressEvent) -> None:
        self._respond(Respond(self._id, allow=False), True)

    def _after_key(self, _: object) -> None:
        if self._timer and not self.is_ready:
            self.is_shown = True
            self._wait_for_pause()

    def _draft_changed(self, _: object) -> None:
        """A letter that is no answer shows that the user is still writing."""
        if self.is_ready:
            self._wait_for_pause()

    def _wait_for_pause(self) -> None:
        if self._timer:
            self._timer.cancel()
        self.is_ready = False
        seconds = PAUSE_WITH_DRAFT_SECONDS if self.composer.buffer.text else PAUSE_SECONDS
        self._timer = asyncio.get_running_loop().call_later(seconds, self.on_ready)
