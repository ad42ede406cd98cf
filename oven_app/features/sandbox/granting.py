"""Asking the user for what the sandbox kept from a command, and telling the model the answer."""

import os
import shlex

from oven import Approval, ToolContext
from oven_app.safety.files import FileRules
from oven_app.safety.paths import is_within
from oven_app.safety.policy import Policy
from oven_app.safety.rules import parse_rules


class Grants:
    """A yes lasts for the session, and so does a no."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self.variables: set[str] = set()
        self._refused: set[str] = set()

    async def offer(
        self, context: ToolContext, files: FileRules, paths: list[str], variables: list[str]
    ) -> str:
        """The note for the result of a command that failed for want of these."""
        paths = list(dict.fromkeys(_whole(path, files.user_home) for path in paths))
        rules = ", ".join(filter(None, (files.rule_for("file_read", path) for path in paths)))
        wanted, fact = {*paths, *variables}, describe(files, paths, variables)
        if not (rules or variables):
            return fact
        if not context.agent.ask:
            ways = [f"--allow {shlex.quote(rules)}"] * bool(rules)
            ways += ["the setting `sandbox.variables`"] * bool(variables)
            return f"{fact} Nobody can answer in this run. To grant it: {' and '.join(ways)}."
        if wanted <= self._refused:
            return f"{fact} The user said no to that before."
        reason = f"It failed. {fact} Yes lets commands read that for this session."
        command, always = context.arguments["command"], "" if variables else rules
        answer = await context.ask(Approval("bash", command, reason, "", always, context.call.id))
        if not answer.allow:
            self._refused |= wanted
            return f"{fact} The user said no. {answer.text or 'Do not try it another way.'}"
        self.variables.update(variables)
        if answer.always and always:
            await self._policy.remember(answer.text or always)
        elif rules:
            self._policy.granted_files += parse_rules(rules)
        return f"{fact} The user has now granted that: run the command again."


def describe(files: FileRules, paths: list[str], variables: list[str]) -> str:
    facts = [f"hides {', '.join(map(files.shown, paths))}"] * bool(paths)
    facts += [f"withholds {', '.join(f'${name}' for name in variables)}"] * bool(variables)
    return f"The sandbox {' and '.join(facts)}."


def _whole(path: str, home: str) -> str:
    """A program is of no use without the rest of its installation."""
    prefix, name = os.path.split(os.path.dirname(path))
    is_installed = name == "bin" and os.path.isdir(f"{prefix}/lib")
    return prefix if is_installed and not is_within(home, prefix) else path
