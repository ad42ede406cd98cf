"""Bring back the files that an undo replaced, whatever has happened since."""

import argparse

from oven_app import Recover
from oven_tui.cli.subcommands.undo import add_restore_flags, restore


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("number", nargs="?", type=int, help="of the undo; without it, list them")
    parser.add_argument("paths", nargs="*", metavar="PATH", help="only these, from the workspace")
    add_restore_flags(parser)


def run(options: argparse.Namespace) -> int:
    command = Recover(options.number, tuple(options.paths), options.keep, options.force)
    return restore(command, options)
