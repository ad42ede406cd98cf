"""Check the set-up, without using the network."""

import argparse

from oven_app import ConfigError, Doctor
from oven_tui.cli.arguments import add_folder_flag
from oven_tui.cli.one_command import send_one
from oven_tui.exits import Exit
from oven_tui.output import write_text

add_arguments = add_folder_flag


def run(options: argparse.Namespace) -> int:
    try:
        reply = send_one(Doctor(), options, no_session=True)
    except ConfigError as error:
        write_text(f"FAILED   {error}")
        return Exit.FAILED
    write_text(reply.text)
    return Exit.FAILED if any(row.status == "failed" for row in reply.data) else Exit.COMPLETED
