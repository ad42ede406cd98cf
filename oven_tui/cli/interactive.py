"""`oven` without -p: the terminal UI on an app of its own."""

import argparse

from oven_tui import ui
from oven_tui.cli.arguments import app_keywords


def run(options: argparse.Namespace) -> int:
    return ui.run_local(options.prompt, **app_keywords(options))
