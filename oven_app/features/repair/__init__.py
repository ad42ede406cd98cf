"""When a provider rejects an item of the history, sets it aside so that the session goes on.

A refusal costs nothing, so the item is found by trial: the request is repeated with one suspect
after another replaced by a note. Nothing is saved unless the provider then accepts the request.

A turn that the model or its moderation refused is set aside whole, as it would have every later one
refused.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

from oven import Agent, AssistantMessage, Message, ProviderError
from oven.errors import Fault
from oven.lazy import lazy
from oven.messages import Stop, Text
from oven.providers.failures import FLAGGED
from oven_app import ExtensionApi, TurnResult
from oven_app.sessions.records import TurnOutcome
from oven_app.stages import OnProviderError

if TYPE_CHECKING:
    from oven_app.features.repair import suspects
else:
    suspects = lazy("oven_app.features.repair.suspects")


class Remedy(NamedTuple):
    description: str
    swaps: Sequence[tuple[Message, Message]]  # an original and its stand-in


NO_REMEDY = Remedy("", ())
REFUSED = (Text("[A refused request and its answer were set aside.]"),)


class Trial:
    """Changes an agent's history in memory only."""

    def __init__(self, agent: Agent, error: str, remedies: Iterator[Remedy]) -> None:
        self.error = error
        self.remedy = NO_REMEDY
        self._history = agent.history
        self._remedies = remedies

    def try_next(self) -> bool:
        self.revert()
        self.remedy = next(self._remedies, NO_REMEDY)
        self._swap({id(original): stand_in for original, stand_in in self.remedy.swaps})
        return self.remedy is not NO_REMEDY

    def revert(self) -> None:
        self._swap({id(stand_in): original for original, stand_in in self.remedy.swaps})

    def _swap(self, others: dict[int, Message]) -> None:
        if others:
            self._history.reset([others.get(id(each), each) for each in self._history.messages])


def register(api: ExtensionApi) -> None:
    trials = WeakKeyDictionary[Agent, Trial]()

    def failed_last_turn_too(agent: Agent, error: ProviderError) -> bool:
        outcome = api.session.latest(TurnOutcome) if agent.is_main else None
        return bool(outcome and suspects.is_same_error(outcome.result.error or "", str(error)))

    def on_error(agent: Agent, error: ProviderError) -> bool:
        if error.fault is Fault.REJECTED:
            if agent not in trials:
                is_stuck = failed_last_turn_too(agent, error)
                messages, model = tuple(agent.history.messages), agent.provider.model
                found = suspects.remedies(messages, model, str(error), is_stuck=is_stuck)
                trials[agent] = Trial(agent, str(error), found)
            if trials[agent].try_next():
                return True
            if (first := trials.pop(agent).error) != str(error):
                raise ProviderError(first)  # the only one that is about the real history
        give_up(agent)
        return False

    def give_up(agent: Agent) -> None:
        if trial := trials.pop(agent, None):
            trial.revert()

    async def keep(agent: Agent, reply: AssistantMessage) -> AssistantMessage:
        if trial := trials.pop(agent, None):
            if agent.is_main:
                api.session.amend(trial.remedy.swaps)
                await api.history_changed("repair")
            api.notify(
                f"Set aside {trial.remedy.description}, which the provider rejected, and went on."
            )
        return reply

    async def drop_refused_turn(result: TurnResult) -> None:
        match messages := api.agent.history.messages:
            case [*_, AssistantMessage(stop=stop, parts=parts)]:
                was_refused = stop is Stop.REFUSAL and parts != REFUSED
            case _:
                was_refused = FLAGGED in (result.error or "")
        if was_refused:
            api.session.amend(suspects.refused_turn(messages))
            await api.history_changed("refusal")
            api.notify(
                "The refused turn is no longer shown to the model. Files are as it left them."
            )

    api.on_provider_error(on_error, stage=OnProviderError.REPAIR)
    api.after_reply(keep)
    api.after_turn(lambda _: give_up(api.agent))
    api.after_turn(drop_refused_turn)
    api.on_history(lambda _: give_up(api.agent))
