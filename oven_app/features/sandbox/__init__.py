"""Running the `bash` tool's commands in a sandbox, so that they need no approval."""

from typing import TYPE_CHECKING

from attrs import Factory

from oven import Mode, ToolContext, ToolResult
from oven.frozen import frozen
from oven.gate import RUN, Decision, Verdict
from oven.hooks import RunCall
from oven.lazy import lazy
from oven_app import ConfigError
from oven_app.extensions.api import ExtensionApi
from oven_app.extensions.services import Confinement, ReadOnlySandbox, WriteRecorder
from oven_app.features.sandbox import briefing
from oven_app.safety.hidden import HiddenFiles
from oven_app.safety.paths import is_within_any
from oven_app.safety.policy import Policy, is_builtin_bash
from oven_app.safety.rules import NETWORK
from oven_app.stages import Judge, Section, WrapCall
from oven_app.state import Row

if TYPE_CHECKING:
    from oven_app.features.sandbox import confining, recorder
    from oven_app.features.sandbox.confining import Sandbox
else:
    confining = lazy("oven_app.features.sandbox.confining")
    recorder = lazy("oven_app.features.sandbox.recorder")

LEAVING = "It asks to run outside the sandbox."
LEAVING_READ_ONLY = "It asks to run outside the read-only sandbox, so it could change anything."


@frozen
class Options:
    enabled: bool = True
    writable: tuple[str, ...] = ()
    readable: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()

    def hides(self, path: str) -> bool:
        return is_within_any(path, self.hidden) and not is_within_any(path, self.readable)


@frozen
class SandboxSettings:
    sandbox: Options = Factory(Options)


class InUse:
    """Holds the sandbox, so that its processes and /tmp outlive a reload."""

    sandbox: "Sandbox | None" = None  # until a call needs it

    def __init__(self) -> None:
        # Settled at the gate, so that a call cannot pass as confined and then run outside.
        self.leaving: set[tuple[str, str]] = set()


def _key(context: ToolContext) -> tuple[str, str]:
    return context.call.id, str(context.arguments.get("command"))


def register(api: ExtensionApi) -> None:
    options = api.config.read(SandboxSettings).sandbox
    if options.hidden and not options.enabled:
        raise ConfigError(
            f"In {api.config.source_of('sandbox.hidden')}: `sandbox.hidden` cannot be kept, as "
            "`sandbox.enabled` is false. Remove one of the two."
        )
    in_use = api.shared("sandbox", InUse)

    def sandbox() -> "Sandbox":
        if not in_use.sandbox:
            in_use.sandbox = confining.Sandbox(api)
        in_use.sandbox.options = options
        return in_use.sandbox

    async def applies_to(context: ToolContext) -> bool:
        wanted = context.agent.rights is not Mode.AUTO or bool(context.arguments.get("baseline"))
        return wanted and is_builtin_bash(context.tool) and not await sandbox().problem()

    async def confines(context: ToolContext) -> bool:
        leaves = context.arguments.get("unsandboxed") or _key(context) in in_use.leaving
        return not leaves and await applies_to(context)

    async def records(context: ToolContext) -> bool:
        return await confines(context) and await sandbox().can_record(context)

    async def judge_path(context: ToolContext, verdict: Verdict) -> Verdict:
        is_open = verdict.decision is Decision.RUN and not options.hidden
        if is_open or context.agent.rights is Mode.AUTO or not api.host.is_local:
            return verdict
        return await sandbox().judge_path(context, verdict)

    async def judge(context: ToolContext, verdict: Verdict) -> Verdict:
        if context.path:
            return await judge_path(context, verdict)
        if verdict.decision is not Decision.ASK:
            return verdict
        if not await applies_to(context):
            return verdict
        is_read_only = context.agent.rights is Mode.ASK
        in_use.leaving.discard(_key(context))
        if not context.arguments.get("unsandboxed"):
            stays = is_read_only or context.arguments.get("baseline")
            command = "" if stays else context.arguments["command"]
            if not (reason := await sandbox().git.reason_to_leave(command)):
                return RUN
            in_use.leaving.add(_key(context))
            return Verdict(Decision.ASK, reason)
        return Verdict(Decision.ASK, LEAVING_READ_ONLY if is_read_only else LEAVING)

    async def keep_hidden(context: ToolContext, verdict: Verdict) -> Verdict:
        if verdict.decision is not Decision.RUN or not is_builtin_bash(context.tool):
            return verdict
        if context.agent.rights is Mode.AUTO:
            api.warn("In `auto` mode commands are not confined, so `sandbox.hidden` hides nothing.")
        elif problem := await sandbox().problem():
            return Verdict(Decision.ASK, f"No sandbox keeps `sandbox.hidden` from it. {problem}")
        return verdict

    async def wrap_call(context: ToolContext, run: RunCall) -> ToolResult:
        if await confines(context):
            return await sandbox().run(context, run)
        in_use.leaving.discard(_key(context))
        if is_builtin_bash(context.tool):
            entries = api.service(Policy).entries
            if rules := [e.rule for e in entries if e.restricts and e.rule.tool == NETWORK]:
                api.warn(f"A command ran outside the sandbox, where {rules[0]} does not hold.")
        if in_use.sandbox:
            return await in_use.sandbox.run_unconfined(context, run)
        return await run(context)

    async def doctor() -> list[Row]:
        return [await sandbox().report()]

    def for_the_model() -> str:
        has_failed = in_use.sandbox and in_use.sandbox.has_failed
        return briefing.sentence(api, may_work=options.enabled and not has_failed)

    def history_changed(cause: str) -> None:
        if cause == "session" and in_use.sandbox:
            in_use.sandbox.grants.forget()

    def after_turn(_: object) -> None:
        if in_use.sandbox:
            in_use.sandbox.caches_are_stale = True  # the user may install things between turns

    api.provide(Confinement(confines, lambda context: _key(context) in in_use.leaving))
    api.provide(ReadOnlySandbox(lambda: sandbox().read_only_host()))
    api.provide(WriteRecorder(records, lambda *given: recorder.RecordingHost(*given)))
    api.judge(judge, stage=Judge.ALLOW)
    if options.hidden:
        api.judge(keep_hidden)
        api.provide(HiddenFiles(sandbox().planner.options.hides))
    api.wrap_call(wrap_call, stage=WrapCall.CONFINE)
    api.after_turn(after_turn)
    api.add_fragment("sandbox", for_the_model, stage=Section.SESSION, live=True)
    api.on_history(history_changed)
    api.add_to_report("doctor", doctor)
