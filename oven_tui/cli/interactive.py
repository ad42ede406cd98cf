"""`oven` without -p: the terminal UI on an app of its own, or on one after another."""

import argparse
from typing import TYPE_CHECKING, Any

from oven.lazy import lazy
from oven_tui import ui
from oven_tui.cli.arguments import app_keywords
from oven_tui.exits import Exit

if TYPE_CHECKING:
    from oven_tui.cli import worktree
    from oven_tui.ui import moving
else:
    worktree, moving = lazy("oven_tui.cli.worktree"), lazy("oven_tui.ui.moving")


def run(options: argparse.Namespace) -> int:
    if (in_worktree := options.worktree is not None) and ui.has_terminal():
        options.app_cwd = worktree.enter(options.app_cwd, options.worktree)
    keywords = app_keywords(options)
    code, following = _run_once(options.prompt, keywords)
    while following:
        in_worktree, keywords = True, following
        code, following = _run_once("", keywords)
    if in_worktree and code == Exit.COMPLETED:
        worktree.offer_to_apply(keywords["cwd"])
    return code


def _run_once(first_line: str, keywords: dict[str, Any]) -> tuple[int, dict[str, Any] | None]:
    """The exit code, and the keywords of the next app if the user has moved."""
    made: list[moving.MovingConnection] = []

    def connect() -> "moving.MovingConnection":
        made.append(moving.MovingConnection(**keywords))
        return made[0]

    code = ui.run_on(connect, first_line)
    return code, made[0].next_keywords if code == Exit.COMPLETED else None
