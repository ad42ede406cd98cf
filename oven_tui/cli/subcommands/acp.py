"""Be an editor's agent, by the Agent Client Protocol on the standard streams."""

import argparse

from oven_app import ConfigError
from oven_app.serve.acp import jsonrpc, server
from oven_tui.cli.arguments import add_app_flags, app_keywords
from oven_tui.cli.standard_streams import receive, run_until_signal, send

add_arguments = add_app_flags


def run(options: argparse.Namespace) -> int:
    keywords = app_keywords(options)
    if keywords.keys() & {"cwd", "session", "continue_latest"}:
        raise ConfigError("The editor chooses the folder and the session. Leave out that flag.")
    return run_until_signal(lambda: server.Server(jsonrpc.Peer(receive, send), keywords).serve())
