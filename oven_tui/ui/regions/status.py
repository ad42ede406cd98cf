"""The footer: mode, model, context, cost, folder, and whatever features add."""

import os

from oven_app import AppState, Mode
from oven_tui.ui.render import theme
from oven_tui.ui.render.text import Line, Span, clip, one_line, text_width, width_of

NEARLY_FULL_PERCENT = 80
_MODE_STYLES = {
    Mode.ASK: theme.GOOD,
    Mode.PLAN: theme.SPECIAL,
    Mode.AGENT: theme.ACCENT,
    Mode.AUTO: f"{theme.BAD} {theme.STRONG}",
}


def status(state: AppState, width: int) -> list[Line]:
    """One line if that is enough. Otherwise the folder begins the next."""
    model = _model_items(state)
    texts = [_folder(state.workspace, width // 2), *state.status.values()]
    others = [(theme.QUIET, one_line(text)) for text in texts]
    together = _flow(model + others, width)
    return [[], *(together if len(together) == 1 else _flow(model, width) + _flow(others, width))]


def _flow(items: list[Span], width: int) -> list[Line]:
    lines: list[Line] = []
    for item in items:
        if lines and width_of([*lines[-1], item]) + len(theme.DOT) <= width:
            lines[-1] += [(theme.QUIET, theme.DOT), item]
        else:
            lines.append(clip([("", "  "), item], width))
    return lines


def _model_items(state: AppState) -> list[Span]:
    items = [(_MODE_STYLES[state.mode], str(state.mode))]
    items.append((theme.QUIET, one_line(state.model) or "no model: /setup"))
    if state.context_window:
        percent = round(100 * state.context_tokens / state.context_window)
        style = theme.CAUTION if percent >= NEARLY_FULL_PERCENT else theme.QUIET
        items.append((style, f"{percent}% context"))
    if (cost := state.usage.cost) is None:
        items.append((theme.QUIET, "cost unknown"))
    elif cost:
        items.append((theme.QUIET, f"${cost:.2f}" if cost >= 0.01 else "<$0.01"))
    return items


def _folder(path: str, room: int) -> str:
    home = os.path.expanduser("~")
    if f"{path}/".startswith(f"{home}/"):
        path = "~" + path.removeprefix(home)
    return path if text_width(path) <= room else f"…/{os.path.basename(path)}"
