"""Join a session that is live in another process."""

import argparse
import os
from pathlib import Path

from oven_app.serve import sockets
from oven_tui import ui
from oven_tui.cli.arguments import add_folder_flag, app_keywords
from oven_tui.cli.exits import Exit
from oven_tui.cli.output import write_bytes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="default: the one that is live here")
    parser.add_argument("--json", action="store_true", help="print its state and events; no UI")
    add_folder_flag(parser)


def run(options: argparse.Namespace) -> int:
    home = Path(os.environ.get("OVEN_HOME") or "~/.oven").expanduser().resolve()
    workspace = Path(app_keywords(options).get("cwd", ".")).resolve()
    with sockets.connect(home, str(workspace), options.id) as connection:
        if not options.json:
            from oven_tui.ui.remote import RemoteConnection

            return ui.run_on(lambda: RemoteConnection(connection))
        while lines := connection.recv(1 << 20):
            write_bytes(lines)
    return Exit.COMPLETED
