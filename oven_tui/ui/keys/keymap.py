"""Moving actions from their default keys to those of the settings. Dialogs keep their keys."""

from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.key_binding.key_bindings import Binding

from oven_tui.ui.render import theme
from oven_tui.ui.terminal import Terminal

Moves = dict[str, list[str]]  # by the name of a default key, the keys that do its job instead


class Keymap:
    def __init__(self, terminal: Terminal) -> None:
        self._tables = (terminal.composer.field.keys, terminal.keys, terminal.global_keys)
        self._defaults: list[list[Binding]] = []  # of each table
        self._moves: Moves = {}

    def name_of(self, default: str) -> str:
        """Empty if the action has no key."""
        return " ".join(self._moves.get(default, [default]))

    def move(self, moves: Moves) -> None:
        """Call once every region has bound its keys."""
        if moves == self._moves:
            return
        self._moves = moves
        theme.how_to_unfold = theme.DOT + name if (name := self.name_of("ctrl-o")) else ""
        self._defaults = self._defaults or [list(table.bindings) for table in self._tables]
        targets = {_sequence(old): [*map(_sequence, new)] for old, new in moves.items()}
        for table, bindings in zip(self._tables, self._defaults, strict=True):
            while table.bindings:
                table.remove(table.bindings[0].handler)
            for binding in bindings:
                for keys in targets.get(binding.keys, [binding.keys]):
                    table.add(*keys)(binding)


def _sequence(name: str) -> tuple[str, ...]:
    """As prompt_toolkit keeps it, where Enter and Ctrl-M are one key."""
    spelt = name.replace("ctrl-", "c-").replace("shift-", "s-").replace("alt-", "escape ")
    table = KeyBindings()
    table.add(*spelt.split())(lambda _: None)
    return table.bindings[0].keys
