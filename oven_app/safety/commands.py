"""The verdict on a shell command, part by part."""

from collections.abc import Iterable

import trio

from oven import ToolContext
from oven.gate import Decision, Verdict
from oven_app.safety.approving import approve
from oven_app.safety.files import Objection
from oven_app.safety.naming import TooManyPaths
from oven_app.safety.parts import take_apart
from oven_app.safety.policy import Policy
from oven_app.safety.shell_call import ShellCall
from oven_app.safety.shell_denials import by_command_rules, objections_to

# Longer scripts are parsed on a thread.
_QUICK_CHARS = 300


async def judge_command(policy: Policy, context: ToolContext, verdict: Verdict) -> Verdict:
    text = context.arguments["command"]
    is_quick = len(text) <= _QUICK_CHARS
    parsed = take_apart(text) if is_quick else await trio.to_thread.run_sync(take_apart, text)
    is_confined = await policy.confines(context)
    call = ShellCall(policy, await policy.file_rules(), context, *parsed, is_confined)
    try:
        if objections := await objections_to(call):
            first = _first_denial(objections) or objections[0]
            return Verdict(first.decision, first.reason)
        return verdict if verdict.decision is Decision.RUN else await approve(call, verdict)
    except TooManyPaths:
        if denial := _first_denial(by_command_rules(call)):
            return Verdict(Decision.DENY, denial.reason)
        return Verdict(Decision.ASK, "It names too many paths to check.")


def _first_denial(objections: Iterable[Objection]) -> Objection | None:
    return next((each for each in objections if each.decision is Decision.DENY), None)
