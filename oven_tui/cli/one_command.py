"""For subcommands that are one command to a short-lived app."""

import argparse
from typing import Any

import trio

from oven_app import Command, Reply, open_app
from oven_tui.cli.arguments import app_keywords
from oven_tui.cli.exits import Exit, say
from oven_tui.cli.output import reply_text, write_text


def send_one(command: Command, options: argparse.Namespace, **keywords: Any) -> Reply:
    async def send() -> Reply:
        async with open_app(**keywords | app_keywords(options)) as app:
            try:
                reply: Reply = await app.send(command)
            finally:
                for warning in app.state.warnings:
                    say(f"oven: {warning}")
        return reply

    return trio.run(send)


def print_reply(command: Command, options: argparse.Namespace, **keywords: Any) -> Exit:
    write_text(reply_text(send_one(command, options, **keywords)))
    return Exit.COMPLETED
