"""A place to type."""

from collections.abc import Sequence

from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.layout.controls import BufferControl
from prompt_toolkit.layout.processors import AfterInput, ConditionalProcessor, Processor

from oven_tui.ui.recall import RecallingBuffer
from oven_tui.ui.render import theme
from oven_tui.ui.word_wrap import WordWrap


class Field:
    def __init__(self, placeholder: str = "", processors: Sequence[Processor] = ()) -> None:
        self.placeholder = placeholder
        self.buffer = RecallingBuffer()
        self.keys = KeyBindings()  # active whenever the cursor is here
        self.is_empty = Condition(lambda: not self.buffer.text)
        hint = AfterInput(lambda: self.placeholder, theme.QUIET)
        self.control = BufferControl(
            self.buffer,
            input_processors=[*processors, WordWrap(), ConditionalProcessor(hint, self.is_empty)],
            key_bindings=self.keys,
        )

    def set(self, text: str) -> None:
        self.buffer.document = Document(text)
