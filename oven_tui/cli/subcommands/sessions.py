"""List or search saved sessions, or delete them with their outputs and snapshots."""

import argparse

from oven_app import ConfigError, ManageSessions
from oven_tui.cli.arguments import add_folder_flag
from oven_tui.cli.one_command import add_json_flag, print_reply


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        default="list",
        type=str.lower,
        choices=["list", "rm", "prune"],
        help="rm deletes the given sessions; prune deletes old ones that are not in use",
    )
    parser.add_argument("ids", nargs="*", metavar="ID", help="for rm")
    add_folder_flag(parser)
    parser.add_argument("--all", action="store_true", help="of every folder, not just this one")
    parser.add_argument("--search", metavar="TEXT", help="those of any folder with these words")
    parser.add_argument("--older-than", type=float, metavar="DAYS", help="for prune (default: 30)")
    parser.add_argument("--dry-run", action="store_true", help="for prune: only list them")
    add_json_flag(parser)


def run(options: argparse.Namespace) -> int:
    action = options.action
    if bool(options.ids) != (action == "rm"):
        raise ConfigError("Only `oven sessions rm` takes ids, and it needs at least one.")
    if action != "prune" and (options.older_than is not None or options.dry_run):
        raise ConfigError("--older-than and --dry-run go with `oven sessions prune`.")
    if options.search is not None and (action != "list" or not options.search.strip()):
        raise ConfigError("--search needs words, and goes with neither rm nor prune.")
    ids, days = tuple(options.ids), options.older_than
    command = ManageSessions(action, ids, days, options.all, options.dry_run, options.search or "")
    return print_reply(command, options)
