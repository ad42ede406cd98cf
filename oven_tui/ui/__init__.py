"""The terminal UI. It knows the app only through a `Connection`."""

import os
import termios
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from oven.lazy import lazy
from oven_tui.exits import Exit, say

if TYPE_CHECKING:
    from oven_tui.ui import connection, start
else:
    connection, start = lazy("oven_tui.ui.connection"), lazy("oven_tui.ui.start")

STDIN, STDOUT = 0, 1
LOCAL_FLAGS = 3  # their place in the list of terminal settings


def run_local(first_line: str, **keywords: Any) -> int:
    """The UI on an app of its own, which is opened with these keywords."""
    return run_on(lambda: connection.LocalConnection(**keywords), first_line)


def run_on(connect: "Callable[[], connection.Connection]", first_line: str = "") -> int:
    """`connect` is called on another thread once the prompt is drawn, so it may import slowly."""
    if not has_terminal():
        say('oven: the UI needs a terminal. Without one, use -p: oven -p "explain this project"')
        return Exit.USAGE
    with _keys_kept_as_typed():
        return start.start(connect, first_line)


def has_terminal() -> bool:
    return os.isatty(STDIN) and os.isatty(STDOUT) and os.environ.get("TERM") != "dumb"


@contextmanager
def _keys_kept_as_typed() -> Iterator[None]:
    """Until the prompt is drawn, the terminal would echo keys and hold them back by the line."""
    found, quiet = termios.tcgetattr(STDIN), termios.tcgetattr(STDIN)
    quiet[LOCAL_FLAGS] &= ~(termios.ECHO | termios.ICANON)
    termios.tcsetattr(STDIN, termios.TCSANOW, quiet)
    try:
        yield
    finally:
        with suppress(termios.error):  # the terminal may have gone
            termios.tcsetattr(STDIN, termios.TCSANOW, found)
