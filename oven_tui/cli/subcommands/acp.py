"""Be an editor's agent, by the Agent Client Protocol on the standard streams."""

import argparse

from oven_app import ConfigError
from oven_tui.cli.arguments import add_app_flags, app_keywords
from oven_tui.cli.exits import Exit
from oven_tui.cli.standard_streams import receive, run_until_signal, send


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_app_flags(parser)


def run(options: argparse.Namespace) -> int:
    from oven_app.serve.acp.jsonrpc import Peer
    from oven_app.serve.acp.server import Server

    keywords = app_keywords(options)
    if keywords.keys() & {"cwd", "session", "continue_latest"}:
        raise ConfigError("The editor chooses the folder and the session. Leave out that flag.")

    async def serve() -> int:
        await Server(Peer(receive, send), keywords).serve()
        return Exit.COMPLETED

    return run_until_signal(serve)
