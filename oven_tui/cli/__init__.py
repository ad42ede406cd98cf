"""The `oven` command. Each way of running it imports only what it needs."""

import gc
import importlib
import sys
from collections.abc import Sequence

from oven_tui.cli import arguments, subcommands
from oven_tui.cli.exits import Exit, complain


def main(argv: Sequence[str] | None = None) -> int:
    # Imports make many objects and no garbage. Whatever runs next calls `end_of_start_up`.
    gc.disable()
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        return _run(words)
    except KeyboardInterrupt:
        return Exit.CANCELLED
    except BrokenPipeError:
        return Exit.FAILED  # the reader has gone
    except Exception as error:
        return complain(error)


def _run(words: list[str]) -> int:
    if name := arguments.subcommand_in(words):
        words.remove(name)
        return subcommands.run(name, words)
    options = arguments.parse(words)
    front_end = "oven_tui.cli.print_mode" if options.print else "oven_tui.ui"
    exit_code: int = importlib.import_module(front_end).run(options)
    return exit_code
