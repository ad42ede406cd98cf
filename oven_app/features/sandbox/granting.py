"""Asking the user for what the sandbox kept from a command, and telling the model the answer."""

import os
import shlex
from collections.abc import Callable, Collection, Mapping

import trio

from oven import Approval, ToolContext, ToolResult
from oven_app.features.sandbox.explaining import edges_of, may_have_failed
from oven_app.features.sandbox.hiding_notes import (
    has_cue,
    hidden_causes,
    own_words,
    withheld_causes,
)
from oven_app.features.sandbox.plan import Plan
from oven_app.features.sandbox.planning import Planner
from oven_app.safety.files import FileRules
from oven_app.safety.paths import is_within, read_key_head
from oven_app.safety.policy import Policy
from oven_app.safety.rules import matches, parse_rules
from oven_app.secret_variables import holds_secret


class Grants:
    """A yes lasts for the session, and so does a no."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._variables: set[str] = set()
        self._refused: set[str] = set()

    def forget(self) -> None:
        self._variables.clear()
        self._refused.clear()

    def withheld(self, environ: Mapping[str, str], passed: Collection[str]) -> set[str]:
        secret = {name for name, value in environ.items() if holds_secret(name, value)}
        return {n for n in secret - self._variables if not any(matches(n, p) for p in passed)}

    async def note(
        self,
        context: ToolContext,
        result: ToolResult,
        files: FileRules,
        planner: Planner,
        plan: Plan,
        withheld: Callable[[], set[str]],
    ) -> str:
        """For the result of a command; empty if it missed nothing."""
        command, output, failed = context.arguments["command"], edges_of(result), result.is_error
        if not has_cue(command, output, failed=failed):
            return ""

        def causes() -> tuple[list[str], list[str]]:
            said = own_words(command, output, may_have_failed=may_have_failed(command, result))
            paths = hidden_causes(command, said, plan, files.user_home, failed=failed)
            return paths, withheld_causes(command, said, withheld(), failed=failed)

        paths, variables = await trio.to_thread.run_sync(causes)
        if not (paths or variables):
            return ""
        if any(planner.is_forbidden(files, path) for path in paths):
            return f"{_describe(files, paths, variables)} The user's settings say so."
        # Looking at a secret is no failure, and no reason to disturb the user.
        if not failed and not variables and set(paths) <= set(plan.hidden):
            return f"{_describe(files, paths, [])} A hidden file reads as one comment line."
        return await self._offer(context, files, paths, variables)

    async def _offer(
        self, context: ToolContext, files: FileRules, paths: list[str], variables: list[str]
    ) -> str:
        paths = list(dict.fromkeys(_whole(path, files) for path in paths))
        rules = ", ".join(filter(None, (files.rule_for("file_read", path) for path in paths)))
        wanted, fact = {*paths, *variables}, _describe(files, paths, variables)
        if not (rules or variables):
            return fact
        ways = [f"--allow {shlex.quote(rules)}"] if rules else []
        ways += ["the setting `sandbox.variables`"] if variables else []
        unasked = f"{fact} Nobody can answer in this run. To grant it: {' and '.join(ways)}."
        if not context.agent.ask:
            return unasked
        if wanted <= self._refused:
            return f"{fact} The user said no to that before."
        reason = f"It failed. {fact} Yes lets commands read that for this session."
        command, always = context.arguments["command"], "" if variables else rules
        answer = await context.ask(Approval("bash", command, reason, "", always, context.call.id))
        if answer.is_from_nobody:
            return unasked
        if not answer.allow:
            self._refused |= wanted
            return f"{fact} The user said no. {answer.text or 'Do not try it another way.'}"
        self._variables.update(variables)
        if answer.always and always:
            await self._policy.remember(answer.text or always)
        elif rules:
            self._policy.granted_files += parse_rules(rules)
        return f"{fact} The user has now granted that: run the command again."


def _describe(files: FileRules, paths: list[str], variables: list[str]) -> str:
    facts = [f"hides {', '.join(map(files.shown, paths))}"] if paths else []
    facts += [f"withholds {', '.join(f'${name}' for name in variables)}"] if variables else []
    return f"The sandbox {' and '.join(facts)}."


def _whole(path: str, files: FileRules) -> str:
    """A program needs the rest of its installation, and a source file its repository."""
    prefix, name = os.path.split(os.path.dirname(path))
    is_installed = name == "bin" and os.path.isdir(f"{prefix}/lib")
    if is_installed and not is_within(files.user_home, prefix):
        return prefix
    # Only a rule that names a secret releases it.
    is_alone = is_within(path, files.workspace) or files.is_secret(path, read_key_head(path))
    return path if is_alone else files.repository_of(path)
