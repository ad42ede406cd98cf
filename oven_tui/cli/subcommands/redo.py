"""Bring back what the last undo took."""

import argparse

from oven_app import Redo
from oven_tui.cli.subcommands.undo import add_restore_flags, restore


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_restore_flags(parser)


def run(options: argparse.Namespace) -> int:
    return restore(Redo(options.keep, options.force), options)
