"""Be an editor's agent, by the Agent Client Protocol on the standard streams."""

import argparse
from typing import TYPE_CHECKING

from oven.lazy import lazy
from oven_app import ConfigError
from oven_tui.cli.arguments import add_app_flags, app_keywords
from oven_tui.cli.standard_streams import receive, run_until_signal, send
from oven_tui.exits import Exit

if TYPE_CHECKING:
    from oven_app.serve.acp import jsonrpc, server
else:
    jsonrpc = lazy("oven_app.serve.acp.jsonrpc")
    server = lazy("oven_app.serve.acp.server")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_app_flags(parser)


def run(options: argparse.Namespace) -> int:
    keywords = app_keywords(options)
    if keywords.keys() & {"cwd", "session", "continue_latest"}:
        raise ConfigError("The editor chooses the folder and the session. Leave out that flag.")

    async def serve() -> int:
        await server.Server(jsonrpc.Peer(receive, send), keywords).serve()
        return Exit.COMPLETED

    return run_until_signal(serve)
