"""List, add or remove MCP servers, or log in to one."""

import argparse

from oven_app import ManageMcp
from oven_tui.cli.arguments import add_folder_flag
from oven_tui.cli.one_command import print_reply

ACTIONS = """\
actions:
  list                        connect to each server and show its state (the default)
  NAME                        show a server's tools, prompts, resources and log
  add NAME COMMAND [ARG ...]  add a program; before COMMAND: --env NAME=VALUE
  add NAME URL                add a web server; --header 'NAME: VALUE', --transport sse
  add --project ...           add it to .mcp.json instead of your own settings
  remove NAME
  login NAME, logout NAME     with OAuth, in your browser
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = ACTIONS, argparse.RawDescriptionHelpFormatter
    add_folder_flag(parser)
    parser.add_argument("words", nargs=argparse.REMAINDER, metavar="ACTION", help="see below")


def run(options: argparse.Namespace) -> int:
    if {"-h", "--help"} & set(options.words[:2]):
        print(ACTIONS, end="")
        return 0
    return print_reply(ManageMcp(tuple(options.words)), options, no_session=True)
