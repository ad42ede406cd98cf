"""Reading from a call which files it says it will change."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise, takewhile

from oven import ToolContext
from oven.tools.shell import working_folder
from oven_app.features.undo.named import Named, Proof
from oven_app.safety import git_commands, programs
from oven_app.safety.git_commands import COMMITTING
from oven_app.safety.parts import Part, examine, take_apart
from oven_app.safety.path_expansion import PathExpander, TooManyPaths
from oven_app.safety.paths import is_within_any
from oven_app.safety.policy import is_builtin_bash
from oven_app.safety.shell import Script, Word

_COPIERS = ("cp", "mv", "ln", "install", "rsync")
_WRITERS = ("tee", "touch", "truncate")
# With one of these, a formatter or the like rewrites the files that it is given.
_REWRITING_OPTIONS = {"--write", "--fix", "--in-place"}
_REWRITING_COMMANDS = ("format", "fmt")
_ONLY_CHECKING = {"--check", "--diff", "--dry-run"}
_CONDITION = re.compile(r"&&|\|\||\b(if|case)\b")
_MAY_SKIP = re.compile(
    r"\|\||\b(if|case|exit|return|exec|break|continue|set -\w*e\w*)\b"
    r"|\bdo\b(?!\s+sleep [\d.]+[;\s]+done\b)"  # a loop that only waits skips no write
)
# Nobody runs these to find something out.
_PLAIN = ("cd", "echo", "printf", "cat", "true", ":")

Effect = tuple[Word, int, str]


async def named_by(context: ToolContext, added: tuple[str, ...]) -> Named:
    """Being mentioned is not enough: `pytest test_a.py` does not change that file."""
    named, prefix = Named(), context.agent.workspace.rstrip("/") + "/"
    if not is_builtin_bash(context.tool):
        if context.path:
            named.writes[context.path.removeprefix(prefix)] = 1
            named.modes += named.writes
        return named
    command = context.arguments["command"]
    script, parts = await examine(take_apart, command)
    if any(map(git_commands.writes, parts)):
        named.commits = sum(git_commands.action_of(part)[0] in COMMITTING for part in parts)
    expander = PathExpander(context.host, await working_folder(context), parts)
    named.proof = _proof(command)
    with suppress(TooManyPaths):  # the rest is then uncertain
        for (word, writes, inside), is_sure in _all_effects(command, script, parts):
            for path in {path for both in await expander.paths(word) for path in both}:
                if (is_inside := f"{path}/".startswith(prefix)) or is_within_any(path, added):
                    path = path[len(prefix) :] if is_inside else path
                    named.writes[path] = named.writes.get(path, 0) + writes
                    if not is_sure:
                        named.unproven.append(path)
                    if inside:
                        getattr(named, inside).append(path)
    return named


def _all_effects(command: str, script: Script, parts: list[Part]) -> Iterator[tuple[Effect, bool]]:
    """Each with whether it is sure to happen, however the command ends.

    A write that is expected but never made would explain what the user saves during a test run.
    A formatter may find nothing to do, and what comes after a program may never be reached.
    """
    is_brief, has_condition = all(map(_is_quick, parts)), bool(_CONDITION.search(command))
    passes_on = _decides_nothing if has_condition else _is_quick

    def reached(commands: Iterable[Part]) -> int:
        if has_condition and script.is_opaque:
            return 0  # a test in brackets is no command
        return 1 + len(list(takewhile(passes_on, commands)))

    outer = reached(Part([], [w for w in words if not w.assigns]) for words in script.commands)
    for n, word in enumerate(script.writes):
        is_early = n < len(script.write_places) and script.write_places[n] <= outer
        yield (word, 1, ""), is_brief or is_early
    early = reached(parts)
    for n, part in enumerate(parts):
        for effect in _effects(part) if is_brief or not _formats(part) else ():
            yield effect, is_brief or n < early or not effect[1]


def _proof(command: str) -> Proof:
    """Which ending shows that all of the command has run."""
    if _MAY_SKIP.search(command):
        return "none"
    if not (chain := command.partition("&&")[2].rstrip("; \n")):
        return "end"
    return "none" if re.search(r"[;\n]|(?<![&<>|])&(?![&>])", chain) else "success"


def _decides_nothing(part: Part) -> bool:
    return not part.words or part.only_wraps or part.program in _PLAIN or any(_effects(part))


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


def _effects(part: Part) -> Iterator[Effect]:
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
