"""A reply's choices, narrowed by typing."""

from collections.abc import Callable, Sequence

from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from oven_app import Choice
from oven_tui.ui.dialogs.menu import Menu
from oven_tui.ui.render import notes, theme
from oven_tui.ui.render.text import Line, paragraph
from oven_tui.ui.terminal import Terminal
from oven_tui.ui.terminal.field import Field


class Picker:
    def __init__(
        self, terminal: Terminal, title: str, choices: Sequence[Choice], pick: Callable[[str], None]
    ) -> None:
        self._terminal, self._title, self._choices, self._pick = terminal, title, choices, pick
        self._menu = Menu()
        self._menu.show(choices)
        self.field = Field("Type to search")
        self.field.buffer.on_text_changed += self._narrow
        self.keys = KeyBindings()
        self._menu.bind_arrows(self.keys)
        self.keys.add("enter")(self._accept)
        self.keys.add("escape")(self._close)
        self.keys.add("c-c")(self._close)

    def above(self, width: int) -> list[Line]:
        return paragraph(self._title, width, theme.STRONG) if self._title else []

    def below(self, width: int) -> list[Line]:
        rows = self._menu.lines(width) or notes.hint("Nothing matches.", width)
        return [*rows, *notes.hint("↑↓ move · enter picks · esc closes", width)]

    def _narrow(self, _: object) -> None:
        words = self.field.buffer.text.casefold().split()

        def matches(choice: Choice) -> bool:
            text = f"{choice.label} {choice.description} {choice.value.partition(' ')[2]}"
            return all(word in text.casefold() for word in words)

        def is_not_named(choice: Choice) -> bool:
            return not all(word in choice.label.casefold() for word in words)

        self._menu.show(sorted(filter(matches, self._choices), key=is_not_named))

    def _accept(self, event: KeyPressEvent) -> None:
        if choice := self._menu.selected:
            self._close(event)
            self._pick(choice.value)

    def _close(self, _: KeyPressEvent) -> None:
        self._terminal.dialogs.remove(self)
