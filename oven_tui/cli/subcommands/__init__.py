"""Each module here is `oven NAME`.

Its docstring is its help, `add_arguments(parser)` declares its flags, and `run(options)`
returns the exit code, or None for success.
"""

import argparse
import importlib
import os
from types import ModuleType

from oven_tui.cli.typos import refuse_unknown
from oven_tui.exits import end_of_start_up


def names() -> list[str]:
    entries = (entry.removesuffix(".py") for entry in os.listdir(__path__[0]))
    return sorted(name for name in entries if name.isalpha())


def load(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")


def summary(name: str) -> str:
    return (load(name).__doc__ or "").partition("\n")[0]


def listing() -> str:
    lines = (f"  {name:12}{summary(name)}" for name in names())
    return "\n".join(["commands (each has its own --help):", *lines])


def run(name: str, words: list[str]) -> int:
    module = load(name)
    parser = argparse.ArgumentParser(f"oven {name}", description=module.__doc__, allow_abbrev=False)
    module.add_arguments(parser)
    options, unknown = parser.parse_known_args(words)
    if unknown[:1] == ["--"] and "words" in options:
        options.words += unknown[1:]  # argparse fills a positional only once: `hi --flag -- more`
    else:
        refuse_unknown(parser, unknown)
    end_of_start_up()
    return module.run(options) or 0
