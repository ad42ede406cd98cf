"""The line that ends a turn: its time and its receipt."""

import re

from oven_app import TurnResult
from oven_tui.ui.render import theme
from oven_tui.ui.render.text import Line, duration, one_line, wrap


def ending(result: TurnResult, seconds: float | None, width: int) -> list[Line]:
    """The time is unknown to a UI that joined during the turn."""
    time = "" if seconds is None else f"Worked for {duration(max(seconds, 1))}"
    facts = theme.DOT.join(filter(None, [time, one_line(result.receipt)]))
    if result.status == "cancelled":
        facts = f"Cancelled. {facts}".rstrip()
    style = theme.MAY_LINK if result.receipt else theme.QUIET
    pieces = enumerate(re.split("`([^`]+)`", facts))
    line = [(theme.CODE if number % 2 else style, text) for number, text in pieces]
    mark = (theme.CAUTION, "! ") if result.is_in_doubt else (theme.QUIET, "■ ")
    return wrap(line, width, [mark], [("", "  ")]) if facts else []
