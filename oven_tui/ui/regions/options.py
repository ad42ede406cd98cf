"""The answers that an approval offers, each with a key of its own."""

from collections.abc import Callable

from prompt_toolkit.filters import Filter
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from oven_app import Choice
from oven_tui.ui.regions.menu import Menu
from oven_tui.ui.render import theme
from oven_tui.ui.render.text import Line, paragraph


class Options:
    def __init__(
        self, keys: KeyBindings, when: Filter, actions: dict[str, tuple[str, Callable[[], None]]]
    ) -> None:
        self._actions = actions
        self._menu = Menu()
        self._menu.show([Choice(label, key) for key, (label, _) in actions.items()])
        self._menu.bind_arrows(keys, when)
        for key in [*actions, "enter"]:
            keys.add(key, filter=when)(self._choose)

    def lines(self, width: int) -> list[Line]:
        return option_lines(self._menu, width)

    def _choose(self, event: KeyPressEvent) -> None:
        assert self._menu.selected
        _, act = self._actions.get(event.data) or self._actions[self._menu.selected.value]
        act()


def option_lines(menu: Menu, width: int) -> list[Line]:
    """Each choice after its key. They are wrapped, never clipped, as the user agrees to them."""
    lines = []
    for choice in menu.choices:
        is_selected = choice is menu.selected
        mark = theme.MARKER, f"{'▸' if is_selected else ' '} {choice.value}  "
        lines += paragraph(choice.label, width, theme.STRONG if is_selected else "", mark)
    return lines
