"""Up and Down through earlier input."""

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document


class RecallingBuffer(Buffer):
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
