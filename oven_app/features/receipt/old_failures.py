"""Which failed tests fail without the turn's changes too. The model would ask that next."""

import re
import shlex
from typing import Any, NamedTuple

from attrs import evolve

from oven import Agent, ToolContext, ToolResult
from oven.hooks import RunCall
from oven.wording import as_data, clip, some_of
from oven_app.extensions.unseen_calls import call_unseen
from oven_app.features.receipt.outcomes import is_check
from oven_app.filtering.lines import without_colour
from oven_app.safety.parts import Part, take_apart
from oven_app.safety.rules import UNKNOWN

MAX_SECONDS = 20
_NAME_CHARS = 120
_FAILED_TEST = re.compile(
    r"(?m)^(?:(?:FAILED|ERROR) (\S+\.py\S*?(?:\[.*?\])?)(?: - .*)?"  # pytest
    r"|SUBFAILED(.+?\.py::\S+)(?: - .*)?"
    r"|(?:FAIL|ERROR): (\w+ \(.+)"  # unittest
    r"| FAIL  (.+ (?:>|\[) .+)|  ● (?!Console|Test suite)(.+)"  # Vitest, Jest
    r"| *--- FAIL: (\S+) .*|test (\S+) \.\.\. FAILED)$"  # Go, cargo
)
_SET_UP_THE_SHELL = ("", ".", "source", "export", "set", "unset", "eval", "pushd", "alias")


class FailedRun(NamedTuple):
    command: str
    workdir: str
    output: str
    seconds: float


async def compare(agent: Agent, run: FailedRun, compared: set[str]) -> str:
    """What to tell the model, if anything. `compared` has the tests not to be run again."""
    failed = failed_tests(run.output)
    if compared.issuperset(failed) or not (checks := _checks_in(run.command)):
        return ""
    if "pytest" in checks:  # it can run only what failed, so a long suite is no obstacle
        script = f'export PYTEST_ADDOPTS="--lf $PYTEST_ADDOPTS"; {checks}'
    elif run.seconds < MAX_SECONDS / 2:
        script = checks
    else:
        return ""
    compared.update(failed)
    arguments = {"command": script, "baseline": True, "timeout": MAX_SECONDS}
    arguments |= {"workdir": run.workdir} if run.workdir else {}
    before = await _failed_in(agent, arguments)
    if not (old := [name for name in failed if name in before]):
        return ""
    names = as_data(some_of([clip(name, _NAME_CHARS) for name in old], 10))
    share = "All" if old == failed else len(old)
    return f"{share} of the failures occur without this turn's changes too: {names}."


async def _failed_in(agent: Agent, arguments: dict[str, Any]) -> set[str]:
    """By the command's whole output: the call's result is filtered, which can drop names."""
    names: set[str] = set()

    async def read(context: ToolContext, run: RunCall) -> ToolResult:
        result = await run(context)
        names.update(failed_tests(result.text))
        return result

    hooks = evolve(agent.hooks, wrap_call=(*agent.hooks.wrap_call, read))
    await call_unseen(evolve(agent, hooks=hooks), "bash", arguments, call_id="old_failures")
    return names


def failed_tests(output: str) -> list[str]:
    lines = (line for line in without_colour(output).split("\n") if len(line) < 1_000)
    found = (match[match.lastindex or 0] for line in lines if (match := _FAILED_TEST.match(line)))
    return list(dict.fromkeys(found))


def _checks_in(command: str) -> str:
    """Its checks alone: what follows them, such as a commit or an upload, must not be repeated."""
    script, parts = take_apart(command)
    if script.is_opaque or any(part.program in _SET_UP_THE_SHELL for part in parts):
        return ""
    kept = [
        part for at, part in enumerate(parts) if is_check(part) or (part.program == "cd" and not at)
    ]
    if any(part.program == "cd" for part in parts[1:]) or not all(map(_is_literal, kept)):
        return ""
    return "; ".join(" ".join([*part.assignments, shlex.join(part.values)]) for part in kept)


def _is_literal(part: Part) -> bool:
    is_plain = all(re.fullmatch(r"\w+=[\w./:,-]*", each) for each in part.assignments)
    return is_plain and not any(word.is_glob or UNKNOWN in word.value for word in part.words)
