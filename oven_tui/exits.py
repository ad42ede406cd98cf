"""How a run begins and ends as a process."""

import gc
import sys
from enum import IntEnum

import oven_app  # its names load when they are used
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
    say(f"oven: {oven_app.explain(error)}")
    is_usage = isinstance(oven_app.root_cause(error), oven_app.ConfigError)
    return Exit.USAGE if is_usage else Exit.FAILED
