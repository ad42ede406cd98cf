"""The modes, and the one place where a call is allowed, asked about or denied."""

from collections.abc import Awaitable, Callable
from enum import StrEnum
from pathlib import PurePath

from attrs import define, field

from oven.frozen import frozen
from oven.tooling import Capability, ToolContext


class Mode(StrEnum):
    ASK = "ask"
    PLAN = "plan"
    AGENT = "agent"
    AUTO = "auto"


class Decision(StrEnum):
    RUN = "run"
    ASK = "ask"
    DENY = "deny"


@frozen
class Verdict:
    decision: Decision
    reason: str = ""
    # What an "always" answer would allow, and how to keep that rule once the user agrees.
    rule: str = ""
    remember: Callable[[str], Awaitable[None]] | None = None


RUN = Verdict(Decision.RUN)


@define
class Gate:
    """Shared by an agent and its subagents, so a change of mode reaches them all."""

    mode: Mode = field(default=Mode.AGENT, converter=Mode)
    plan_approved: bool = False

    @property
    def rights(self) -> Mode:
        """The mode whose rights apply now: never `plan`."""
        if self.mode is Mode.PLAN:
            return Mode.AGENT if self.plan_approved else Mode.ASK
        return self.mode


def offers(rights: Mode, capability: Capability) -> bool:
    return not (rights is Mode.ASK and capability is Capability.WRITE)


async def judge(context: ToolContext) -> Verdict:
    """The mode's verdict, as each `judge` hook in turn revises it. A denial is final."""
    verdict = _by_mode(context)
    for revise in context.agent.hooks.judge:
        if verdict.decision is Decision.DENY:
            break
        verdict = await revise(context, verdict)
    return verdict


def _by_mode(context: ToolContext) -> Verdict:
    rights, capability = context.agent.rights, context.tool.capability
    if not offers(rights, capability):
        return Verdict(Decision.DENY, "This mode is read-only. Describe the change instead.")
    if rights is Mode.AUTO:
        return RUN
    if context.path and not PurePath(context.path).is_relative_to(context.agent.workspace):
        return Verdict(Decision.ASK, f"{context.path} is outside the workspace.")
    if capability is Capability.EXECUTE:
        return Verdict(Decision.ASK, "It would run without a sandbox.")
    if capability is Capability.EXTERNAL:
        return Verdict(Decision.ASK, "It reaches outside the workspace.")
    return RUN
