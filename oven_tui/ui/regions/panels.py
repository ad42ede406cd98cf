"""Lists that stay in view above the composer: the features' panels, and input that waits."""

from oven_app import AppState, Panel
from oven_tui.ui.render import theme
from oven_tui.ui.render.text import Line, clip, one_line

PANEL_ROWS = 8
MIN_PANEL_ROWS = 3
QUEUE_ROWS = 5
_LOOKS = {  # the mark, its style, and the style of the text
    "": ("", "", ""),
    "pending": ("○ ", theme.QUIET, ""),
    "in_progress": ("● ", theme.ACCENT, theme.STRONG),
    "completed": ("✓ ", theme.GOOD, theme.QUIET),
    "failed": ("✗ ", theme.BAD, ""),
}


def panels(state: AppState, width: int, height: int) -> list[Line]:
    """They share about a third of the screen."""
    limit = max(min(height // 3 // max(len(state.panels), 1), PANEL_ROWS), MIN_PANEL_ROWS)
    return [clip(line, width) for panel in state.panels.values() for line in _panel(panel, limit)]


def queue(state: AppState, width: int) -> list[Line]:
    if not state.queue:
        return []
    lines: list[Line] = []
    for item in state.queue[-QUEUE_ROWS:]:
        mark = "↳ steer  " if item.kind == "steer" else "↳ queued "
        lines.append([(theme.ACCENT, mark), ("", one_line(item.text[: 4 * width]))])
    earlier = _left_out(len(state.queue) - QUEUE_ROWS)
    how = [(theme.QUIET, "  esc esc takes the last one back")]
    return [clip(line, width) for line in ([], *earlier, *lines, how)]


def _panel(panel: Panel, limit: int) -> list[Line]:
    """A long one shows the rows from just before the first that is not completed."""
    rows = panel.rows
    first_open = next((n for n, row in enumerate(rows) if row.status != "completed"), len(rows))
    start = max(min(first_open - 1, len(rows) - limit), 0)
    lines: list[Line] = [[], [(theme.STRONG, one_line(panel.title))], *_left_out(start)]
    for row in rows[start : start + limit]:
        mark, mark_style, style = _LOOKS[row.status]
        lines.append([(mark_style, f"  {mark}"), (style, one_line(row.text))])
    return lines + _left_out(len(rows) - start - limit)


def _left_out(rows: int) -> list[Line]:
    return [[(theme.QUIET, f"  … {rows} more")]] if rows > 0 else []
