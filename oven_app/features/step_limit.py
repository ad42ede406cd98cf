"""A turn that takes very many steps stops, unless the user wants it to go on."""

from attrs import field

from oven import Agent, Approval, LimitReached
from oven.frozen import frozen
from oven_app import ExtensionApi
from oven_app.config.settings import positive
from oven_app.stages import BeforeRequest

# Asking costs the user a key press; stopping an unattended run costs the run.
STEPS_BETWEEN_QUESTIONS = 250
UNATTENDED_STEPS = 2_000


@frozen
class StepSettings:
    max_steps: int | None = field(default=None, validator=positive)


def register(api: ExtensionApi) -> None:
    default = STEPS_BETWEEN_QUESTIONS if api.attended else UNATTENDED_STEPS
    limit = api.config.read(StepSettings).max_steps or default
    renewals: dict[int, int] = {}  # how often the user let the running turn go on

    async def check(agent: Agent) -> None:
        if not (turn := api.turn) or turn.steps < limit * (1 + renewals.get(turn.id, 0)):
            return
        reason = f"This turn has taken {turn.steps} steps."
        question = Approval("continue", f"{limit} more steps", reason, title="Go on?")
        if not (agent.ask and (await agent.ask(question)).allow):
            raise LimitReached(f"{reason} That is its limit; raise it with --max-steps.")
        renewals[turn.id] = renewals.get(turn.id, 0) + 1

    api.before_request(check, stage=BeforeRequest.LIMIT)
    api.after_turn(lambda _: renewals.clear())
