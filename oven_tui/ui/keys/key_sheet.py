"""`?` in an empty composer: the keys."""

from prompt_toolkit.filters import Condition, vi_navigation_mode

from oven_tui.ui.keys.keymap import Keymap
from oven_tui.ui.render import notes
from oven_tui.ui.render.text import Line
from oven_tui.ui.terminal import Terminal

KEYS = [
    ("enter", "send; during a turn, steer it"),
    ("tab", "complete; during a turn, queue"),
    ("ctrl-j", "new line (also alt- or shift-enter)"),
    ("shift-tab", "next mode: ask, plan, agent"),
    ("esc esc", "take back, else stop, else undo"),
    ("ctrl-c", "clear, else stop; twice to quit"),
    ("ctrl-b", "move a running command to the background"),
    ("ctrl-v", "paste an image"),
    ("ctrl-o", "show what is folded"),
    ("ctrl-r", "search earlier prompts; ↑ steps through them"),
    ("ctrl-g", "edit the draft in $EDITOR"),
    ("/ @ !", "command, attach a file, run in the shell"),
]


class KeySheet:
    def __init__(self, terminal: Terminal, keymap: Keymap) -> None:
        self._keymap = keymap
        self._is_open = False
        is_open = Condition(lambda: self._is_open)
        opens = terminal.composer.field.is_empty & ~is_open & ~vi_navigation_mode
        terminal.keys.add("?", filter=opens)(lambda _: self._show(True))
        terminal.keys.add("escape", filter=is_open)(lambda _: self._show(False))
        terminal.composer.buffer.on_text_changed += lambda _: self._show(False)

    def lines(self, width: int) -> list[Line]:
        if not self._is_open:
            return []
        rows = [(name, job) for key, job in KEYS if (name := self._keymap.name_of(key))]
        return [[], *notes.columns(rows, width)]

    def _show(self, is_open: bool) -> None:
        self._is_open = is_open
