"""Take back the last exchange of this folder's latest session, with its file changes."""

import argparse

from oven_app import ConfigError, Slash
from oven_tui.cli.arguments import add_folder_flag
from oven_tui.cli.exits import Exit
from oven_tui.cli.one_command import send_one
from oven_tui.cli.output import write_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_restore_flags(parser)
    add_flag(parser, "--preview", "only name the files that would be restored")


def run(options: argparse.Namespace) -> int:
    return restore("undo", options)


def add_restore_flags(parser: argparse.ArgumentParser) -> None:
    add_folder_flag(parser)
    parser.add_argument("--session", metavar="ID", help="this session instead of the latest")
    add_flag(parser, "--keep", "leave files that were changed since, and restore the rest")
    add_flag(parser, "--force", "overwrite files that were changed since")


def add_flag(parser: argparse.ArgumentParser, flag: str, purpose: str) -> None:
    parser.add_argument(flag, dest="flags", action="append_const", const=flag, help=purpose)


def restore(name: str, options: argparse.Namespace) -> int:
    command = Slash(name, " ".join(options.flags or ()))
    if options.session == "":
        raise ConfigError("--session is empty. Give an id; `oven sessions` lists them.")
    latest = options.session is None
    write_text(send_one(command, options, session=options.session, continue_latest=latest).text)
    return Exit.COMPLETED
