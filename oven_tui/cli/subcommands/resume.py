"""Pick a saved session and go on with it, as `oven --resume` does."""

import argparse

from oven_tui.cli import interactive
from oven_tui.cli.arguments import add_app_flags, add_start_flags, settle_resuming


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="*", metavar="ID", help="or the session's name")
    add_app_flags(parser)
    add_start_flags(parser)


def run(options: argparse.Namespace) -> int:
    options.resume, options.prompt, options.print = " ".join(options.name), "", False
    settle_resuming(options)
    return interactive.run(options)
