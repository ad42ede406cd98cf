"""A list with one row selected, for pickers, completion and requests."""

from collections.abc import Sequence

from prompt_toolkit.filters import FilterOrBool
from prompt_toolkit.key_binding import KeyBindings

from oven_app import Choice
from oven_tui.ui.render import notes, theme
from oven_tui.ui.render.text import Line, clip, one_line, paragraph, text_width, width_of

ROWS = 8
DETAIL_ROWS = 4


class Menu:
    def __init__(self) -> None:
        self.choices: Sequence[Choice] = ()
        self.index: int | None = None

    @property
    def selected(self) -> Choice | None:
        return None if self.index is None else self.choices[self.index]

    def show(self, choices: Sequence[Choice], *, select: bool = True) -> None:
        self.choices, self.index = choices, 0 if choices and select else None

    def bind_arrows(self, keys: KeyBindings, when: FilterOrBool = True) -> None:
        for name in ("up", "c-p"):
            keys.add(name, filter=when)(lambda _: self._move(-1))
        for name in ("down", "c-n"):
            keys.add(name, filter=when)(lambda _: self._move(1))

    def lines(self, width: int) -> list[Line]:
        """Where the selected row's description is clipped, the whole of it follows the list."""
        shown = self._in_view()
        labels = [one_line(choice.label[: 4 * width]) for choice in shown]
        room = width * 3 // 5 if any(choice.description for choice in shown) else width - 4
        size = min(max(map(text_width, labels), default=0), room)
        lines, details = [], []
        for choice, label in zip(shown, labels, strict=True):
            is_selected = choice is self.selected
            line = [(theme.MARKER, "▸ " if is_selected else "  ")]
            line += clip([(theme.MARKER if is_selected else "", label)], size)
            gap = " " * (size + 4 - width_of(line))
            line.append((theme.QUIET, (gap + one_line(choice.description)).rstrip()))
            lines.append(clip(line, width))
            if is_selected and width_of(line) > width:
                details = notes.hint(choice.description, width)[:DETAIL_ROWS]
        return lines + self._position(width) + ([[], *details] if details else [])

    def keyed_lines(self, width: int) -> list[Line]:
        """Each choice after its key. They are wrapped, never clipped, as the user agrees to one."""
        lines, size = [], len(str(len(self.choices)))
        for choice in self._in_view():
            is_selected = choice is self.selected
            mark = theme.MARKER, f"{'▸' if is_selected else ' '} {choice.value:{size}}  "
            lines += paragraph(choice.label, width, theme.STRONG if is_selected else "", mark)
        return lines + self._position(width)

    def _in_view(self) -> Sequence[Choice]:
        start = max(min((self.index or 0) - ROWS // 2, len(self.choices) - ROWS), 0)
        return self.choices[start : start + ROWS]

    def _position(self, width: int) -> list[Line]:
        place = f"{(self.index or 0) + 1} of {len(self.choices):,}"
        return notes.hint(place, width) if len(self.choices) > ROWS else []

    def _move(self, step: int) -> None:
        if self.choices:
            moved = min(step, 0) if self.index is None else self.index + step
            self.index = moved % len(self.choices)
