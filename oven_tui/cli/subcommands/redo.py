"""Bring back what the last undo took."""

import argparse

from oven_app import Redo
from oven_tui.cli.subcommands.undo import add_restore_flags, restore

add_arguments = add_restore_flags


def run(options: argparse.Namespace) -> int:
    return restore(Redo(options.keep, options.force), options)
