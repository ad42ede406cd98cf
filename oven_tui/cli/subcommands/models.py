"""List the providers and models that can be used."""

import argparse

from oven_app import ListModels
from oven_tui.cli.arguments import add_folder_flag
from oven_tui.cli.one_command import print_reply


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("provider", nargs="?", default="", help="ask this one for all its models")
    add_folder_flag(parser)


def run(options: argparse.Namespace) -> int:
    return print_reply(ListModels(options.provider.strip()), options, no_session=True)
