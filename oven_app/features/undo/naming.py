"""Reading from a call which files it says it will change."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise, takewhile

import trio

from oven import ToolContext
from oven.tools.shell import working_folder
from oven_app.features.undo.named import Named
from oven_app.safety import git_commands, programs
from oven_app.safety.git_commands import COMMITTING
from oven_app.safety.parts import Part, take_apart
from oven_app.safety.path_expansion import PathExpander, TooManyPaths
from oven_app.safety.policy import is_builtin_bash
from oven_app.safety.shell import Word

_COPIERS = ("cp", "mv", "ln", "install", "rsync")
_WRITERS = ("tee", "touch", "truncate")
# With one of these, a formatter or the like rewrites the files that it is given.
_REWRITING_OPTIONS = {"--write", "--fix", "--in-place"}
_REWRITING_COMMANDS = ("format", "fmt")
_ONLY_CHECKING = {"--check", "--diff", "--dry-run"}
_CONDITION = re.compile(r"&&|\|\||\b(if|case)\b")


async def named_by(context: ToolContext) -> Named:
    """Being mentioned is not enough: `pytest test_a.py` does not change that file."""
    named, prefix = Named(), context.agent.workspace.rstrip("/") + "/"
    if not is_builtin_bash(context.tool):
        if context.path:
            named.writes[context.path.removeprefix(prefix)] = 1
        return named
    command = context.arguments["command"]
    script, parts = await trio.to_thread.run_sync(take_apart, command)
    if any(map(git_commands.writes, parts)):
        named.commits = sum(git_commands.action_of(part)[0] in COMMITTING for part in parts)
    expander = PathExpander(context.host, await working_folder(context), parts)
    effects = [(word, 1, "") for word in script.writes]
    effects += (effect for part in parts for effect in _effects(part) if not effect[1])
    effects += (e for part in _sure_to_write(command, parts) for e in _effects(part) if e[1])
    with suppress(TooManyPaths):  # the rest is then uncertain
        for word, writes, inside in effects:
            for path in {path for both in await expander.paths(word) for path in both}:
                if f"{path}/".startswith(prefix):
                    path = path[len(prefix) :]
                    named.writes[path] = named.writes.get(path, 0) + writes
                    if inside:
                        getattr(named, inside).append(path)
    return named


def _sure_to_write(command: str, parts: list[Part]) -> list[Part]:
    """A write that is expected but never made would explain what the user saves during a test run.

    A formatter may find nothing to do, and what comes after a program may depend on its success.
    """
    quick = list(takewhile(_is_quick, parts))
    if len(quick) == len(parts):
        return parts
    return [p for p in (quick if _CONDITION.search(command) else parts) if not _formats(p)]


def _is_quick(part: Part) -> bool:
    if not part.words or part.only_wraps or part.program == "git" or any(_effects(part)):
        return True
    return part.program != "sleep" and programs.only_reads(part)


def _formats(part: Part) -> bool:
    """Not `pytest -k format`, where the word is the value of an option."""
    has_command = any(
        word in _REWRITING_COMMANDS and not earlier.startswith("-")
        for earlier, word in pairwise(part.values)
    )
    rewrites = has_command or not _REWRITING_OPTIONS.isdisjoint(part.values)
    return rewrites and _ONLY_CHECKING.isdisjoint(part.values)


def _effects(part: Part) -> Iterator[tuple[Word, int, str]]:
    """Each path, how often it is written, and the list of `Named` for what is inside it."""
    program = part.program
    words = [word for word in part.words[1:] if not word.value.startswith("-")]
    if program == "git" and words and words[0].value in ("mv", "rm"):
        program, words = words[0].value, words[1:]
    edits = program in ("sed", "perl") and programs.has_option(part.values, "-i")
    if program in ("rm", "rmdir", "unlink"):
        yield from ((word, 0, "emptied") for word in words)
    elif program == "mkdir":
        yield from ((word, 0, "") for word in words)
    elif program == "chmod":
        yield from ((word, 0, "modes") for word in words)
    elif program in _COPIERS and words:
        *sources, target = words
        yield target, 1, "filled"
        for source in sources:
            name = os.path.basename(source.value.rstrip("/"))
            yield Word(f"{target.value}/{name}"), 1, ""
            if program == "mv":
                yield source, 0, "emptied"
    elif program in _WRITERS or edits or _formats(part):
        yield from ((word, 1, "") for word in words)
