"""The typed commands that slash commands stand for."""

import re
import shlex
from collections.abc import Collection

from oven_app.commands import Recover
from oven_app.errors import CommandError

FLAGS = ("--keep", "--force")


def flags_in(name: str, arguments: str, allowed: Collection[str] = FLAGS) -> dict[str, bool]:
    flags = {word.lower().lstrip("-") for word in arguments.split()}
    if any(f"--{flag}" not in allowed for flag in flags):
        takes = ", ".join(allowed) or "no arguments"
        raise CommandError(f"/{name} takes {takes}; not {arguments!r}.")
    return dict.fromkeys(flags, True)


def number_in(word: str) -> int | None:
    return int(word) if re.fullmatch("[0-9]{1,9}", word) else None


def recover_from(arguments: str) -> Recover:
    try:
        words = shlex.split(arguments)
    except ValueError:
        raise CommandError("A quote is not closed. Put a path with a ' in double quotes.") from None
    flags = flags_in("recover", " ".join(word for word in words if word.startswith("--")))
    if not (words := [word for word in words if not word.startswith("--")]):
        return Recover()
    if (number := number_in(words[0])) is None:
        raise CommandError("Give the number of an undo first. /recover lists them.")
    return Recover(number, tuple(words[1:]), **flags)
