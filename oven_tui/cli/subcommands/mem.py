"""List, show, edit or remove what oven remembers."""

import argparse
import os
import shlex
import subprocess

from oven_app import ConfigError, ManageMemory
from oven_tui.cli.arguments import add_folder_flag
from oven_tui.cli.one_command import print_reply, send_one


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder_flag(parser)
    parser.add_argument(
        "action",
        nargs="?",
        default="list",
        choices=["list", "show", "edit", "remove"],
        help="list is the default; edit opens $VISUAL or $EDITOR",
    )
    parser.add_argument("name", nargs="*", metavar="[SCOPE] ID", help="SCOPE is workspace or user")


def run(options: argparse.Namespace) -> int:
    name = " ".join(options.name)
    if bool(name) == (options.action == "list"):
        raise ConfigError("`oven mem` lists the ids. show, edit and remove take one.")
    if options.action != "edit":
        return print_reply(ManageMemory(options.action, name), options)
    show = ManageMemory("show", name)
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    path = send_one(show, options).data["path"]
    try:
        subprocess.run([*shlex.split(editor), path], check=False)
    except (OSError, ValueError):
        raise ConfigError(f"Could not start `{editor}`. Set $VISUAL, or open {path}.") from None
    return print_reply(show, options)  # which also names any mistake in the edit
