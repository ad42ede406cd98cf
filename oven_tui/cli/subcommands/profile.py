"""List, add or remove names for a provider, model and effort."""

import argparse

from oven_app import ManageProfiles
from oven_tui.cli.one_command import print_reply


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    actions.add_parser("list", help="show the profiles")
    add = actions.add_parser("add", help="save a profile, or replace it")
    add.add_argument("name")
    model = add.add_mutually_exclusive_group(required=True)
    model.add_argument("id", nargs="?", metavar="PROVIDER/ID", help="see `oven models`")
    model.add_argument("--model", metavar="PROVIDER/ID", help="the same, as a flag")
    add.add_argument("--effort", help="none, minimal, low, medium, high, xhigh or max")
    actions.add_parser("remove", help="delete a profile").add_argument("name")
    default = actions.add_parser("default", help="use a profile for new sessions")
    default.add_argument("name")


def run(options: argparse.Namespace) -> int:
    given = {key: getattr(options, key, "") or "" for key in ("name", "model", "effort")}
    given["model"] = getattr(options, "id", "") or given["model"]
    return print_reply(ManageProfiles(options.action or "list", **given), options, no_session=True)
