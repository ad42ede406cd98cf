"""Show a session's status, limits, usage and result, also while it runs."""

import argparse

from oven_app import Slash
from oven_tui.cli.one_command import print_reply, send_one
from oven_tui.exits import Exit
from oven_tui.output import write_json_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="see `oven sessions`")
    add_json_flag(parser)


def run(options: argparse.Namespace) -> int:
    return print_text_or_json(Slash("show", options.id), options)


def add_json_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON value")


def print_text_or_json(command: Slash, options: argparse.Namespace) -> int:
    if not options.json:
        return print_reply(command, options)
    write_json_lines(send_one(command, options).data)
    return Exit.COMPLETED
