"""The verdict on a shell command, part by part."""

import shlex

from attrs import evolve

from oven import ToolContext
from oven.gate import Decision, Verdict
from oven.tools.shell import working_folder
from oven_app.safety.approving import approve
from oven_app.safety.parts import examine, take_apart
from oven_app.safety.path_expansion import TooManyPaths
from oven_app.safety.policy import Policy
from oven_app.safety.shell_call import ShellCall
from oven_app.safety.shell_denials import by_command_rules, objections_to


async def judge_command(policy: Policy, context: ToolContext, verdict: Verdict) -> Verdict:
    text, folder = context.arguments["command"], await working_folder(context)
    if folder == context.agent.workspace:
        return await _judge_script(policy, context, verdict, text)
    # `workdir` gets no right that a `cd` would not have.
    verdict = await _judge_script(policy, context, verdict, f"cd {shlex.quote(folder)}\n{text}")
    return evolve(verdict, reason=f"{verdict.reason} It would start in {folder}.".lstrip())


async def _judge_script(
    policy: Policy, context: ToolContext, verdict: Verdict, text: str
) -> Verdict:
    script, parts = await examine(take_apart, text)
    is_confined = await policy.confines(context)
    call = ShellCall(policy, await policy.file_rules(), context, script, parts, is_confined)
    try:
        objections = await objections_to(call)
        if not objections:
            return verdict if verdict.decision is Decision.RUN else await approve(call, verdict)
    except TooManyPaths:
        objections = [Verdict(Decision.ASK, "It names too many paths to check.")]
        objections += by_command_rules(call)
    first = next((each for each in objections if each.decision is Decision.DENY), objections[0])
    if first.decision is Decision.ASK and policy.is_sent_out(context):
        return Verdict(Decision.ASK, f"{first.reason} {verdict.reason}")
    return Verdict(first.decision, first.reason)
