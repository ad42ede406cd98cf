"""A place to type, where Up and Down go through earlier input."""

from collections.abc import Sequence

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.layout.controls import BufferControl
from prompt_toolkit.layout.processors import AfterInput, ConditionalProcessor, Processor

from oven_tui.ui.render import theme
from oven_tui.ui.terminal.word_wrap import WordWrap


class HistoryBuffer(Buffer):
    """The stock buffer reloads its history in the background, so a quick Up would find none."""

    def __init__(self) -> None:
        self.earlier: list[str] = []  # the oldest first
        super().__init__(tempfile_suffix=".md")

    def reset(self, document: Document | None = None, append_to_history: bool = False) -> None:
        super().reset(document, append_to_history)
        self._steps_back = 0
        self._edits: dict[int, str] = {}  # what was left at each step, the draft at 0
        self.on_text_changed.fire()

    def append_to_history(self) -> None:
        if self.text.strip() and [self.text] != self.earlier[-1:]:
            self.earlier.append(self.text)

    def history_backward(self, count: int = 1) -> None:
        self._go(min(self._steps_back + count, len(self.earlier)))

    def history_forward(self, count: int = 1) -> None:
        self._go(max(self._steps_back - count, 0))

    def _go(self, steps_back: int) -> None:
        if steps_back != self._steps_back:
            self._edits[self._steps_back], self._steps_back = self.text, steps_back
            self.document = Document(self._edits.get(steps_back, self.earlier[-steps_back]))


class Field:
    def __init__(self, placeholder: str = "", processors: Sequence[Processor] = ()) -> None:
        self.buffer = HistoryBuffer()
        self.keys = KeyBindings()  # active whenever the cursor is here
        self.is_empty = Condition(lambda: not self.buffer.text)
        hint = AfterInput(placeholder, theme.QUIET)
        self.control = BufferControl(
            self.buffer,
            input_processors=[*processors, WordWrap(), ConditionalProcessor(hint, self.is_empty)],
            key_bindings=self.keys,
        )

    def set(self, text: str) -> None:
        self.buffer.document = Document(text)
