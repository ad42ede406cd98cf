"""List, show, edit or remove what oven remembers."""

import argparse
import os
import shlex
import subprocess

from oven_app import Slash
from oven_tui.cli.arguments import add_folder_flag
from oven_tui.cli.one_command import print_reply, send_one


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder_flag(parser)
    parser.add_argument(
        "action", nargs="?", default="list", choices=["list", "show", "edit", "remove"]
    )
    parser.add_argument("name", nargs="*", metavar="[SCOPE] ID", help="SCOPE is workspace or user")


def run(options: argparse.Namespace) -> int:
    name = " ".join(options.name)
    if options.action != "edit":
        return print_reply(Slash("memory", f"{options.action} {name}"), options)
    show = Slash("memory", f"show {name}")
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    subprocess.run([*shlex.split(editor), send_one(show, options).data["path"]], check=False)
    return print_reply(show, options)  # which also names any mistake in the edit
