"""The bytes that go to the terminal."""

from contextlib import suppress

from prompt_toolkit.output import ColorDepth
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.styles import Attrs


class FrameOutput(Vt100_Output):
    """Can hold flushes back, so that erasing, printing and redrawing leave as one write."""

    is_held = False

    @property
    def responds_to_cpr(self) -> bool:
        """Never ask where the cursor is: a late answer would be taken for typing."""
        return False

    def code_of(self, attributes: Attrs, depth: ColorDepth) -> str:
        return self._escape_code_caches[depth][attributes]

    def erase_down(self) -> None:
        """From the second column: erased from its corner, tmux copies the screen to history."""
        self.write_raw("\x1b[K\x1b[C\x1b[J\x1b[D")

    def flush(self) -> None:
        if not self.is_held:
            with suppress(OSError):  # the terminal has gone, and a signal or end of input follows
                super().flush()
