"""How a run begins and ends as a process."""

import gc
import sys
from enum import IntEnum

from oven_tui.inert import inert


class Exit(IntEnum):
    COMPLETED = 0
    FAILED = 1
    USAGE = 2
    LIMIT = 3
    CANCELLED = 130


def end_of_start_up() -> None:
    """Collect garbage again, but never search what was imported. That speeds up exit too."""
    gc.freeze()
    gc.enable()


def say(text: str) -> None:
    """To the person, not to the program that reads the result."""
    try:
        print(inert(text), file=sys.stderr, flush=True)
    except OSError:
        return  # the terminal has gone


def complain(error: BaseException) -> Exit:
    from oven_app import ConfigError, explain, root_cause

    say(f"oven: {explain(error)}")
    return Exit.USAGE if isinstance(root_cause(error), ConfigError) else Exit.FAILED
