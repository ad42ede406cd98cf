"""Reading from a call which files it says it will change."""

import os
from collections.abc import Iterator
from contextlib import suppress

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
_REWRITING_WORDS = {"--write", "--fix", "--in-place", "format", "fmt"}


async def named_by(context: ToolContext) -> Named:
    """Being mentioned is not enough: `pytest test_a.py` does not change that file."""
    named, prefix = Named(), context.agent.workspace.rstrip("/") + "/"
    if not is_builtin_bash(context.tool):
        if context.path:
            named.writes[context.path.removeprefix(prefix)] = 1
        return named
    script, parts = await trio.to_thread.run_sync(take_apart, context.arguments["command"])
    if any(map(git_commands.writes, parts)):
        named.commits = sum(git_commands.action_of(part)[0] in COMMITTING for part in parts)
    expander = PathExpander(context.host, await working_folder(context), parts)
    effects = [(word, 1, "") for word in script.writes]
    effects += (effect for part in parts for effect in _effects(part))
    with suppress(TooManyPaths):  # the rest is then uncertain
        for word, writes, inside in effects:
            for path in {path for both in await expander.paths(word) for path in both}:
                if f"{path}/".startswith(prefix):
                    path = path[len(prefix) :]
                    named.writes[path] = named.writes.get(path, 0) + writes
                    if inside:
                        getattr(named, inside).append(path)
    return named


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
    elif program in _WRITERS or edits or not _REWRITING_WORDS.isdisjoint(part.values):
        yield from ((word, 1, "") for word in words)
