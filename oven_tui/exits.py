"""How a run begins and ends as a process."""

import gc
from enum import IntEnum

import oven_app  # its names load when they are used
from oven_tui.standard_streams import say

_LARGE_REQUEST_BYTES = 2**21


class Exit(IntEnum):
    COMPLETED = 0
    FAILED = 1
    USAGE = 2
    LIMIT = 3
    CANCELLED = 130


def end_of_start_up() -> None:
    """Turns the garbage collector on again, but exempts what exists. That speeds up exit too."""
    gc.freeze()
    gc.enable()
    # glibc maps new pages for a block that is larger than any it has freed, as each request's body
    # would be. Freeing a large one now makes it reuse pages instead.
    bytes(_LARGE_REQUEST_BYTES)


def complain(error: BaseException) -> Exit:
    say(f"oven: {oven_app.explain(error)}")
    is_usage = isinstance(oven_app.root_cause(error), oven_app.ConfigError)
    return Exit.USAGE if is_usage else Exit.FAILED
