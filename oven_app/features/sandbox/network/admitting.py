"""Whether a command may make a connection: by the rules, or else by the user's answer."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING

from attrs import evolve

from oven import Approval, Mode, OvenError
from oven.events import CallDenied
from oven.gate import Decision
from oven.wording import clip
from oven_app.features.sandbox.network.caller import Caller
from oven_app.safety import hosts
from oven_app.safety.hosts import Address, Place, Target, covering
from oven_app.safety.rules import NETWORK, Rule

if TYPE_CHECKING:
    from oven_app.features.sandbox.network import Network


class Refused(OvenError):
    """The message is for the model, and names the host."""


class Admission:
    """For one connection. A name is judged before it is looked up, as a look-up carries data."""

    def __init__(self, network: "Network", caller: Caller, target: Target) -> None:
        self._network, self._policy = network, network.policy
        self._caller, self._target = caller, target

    async def check_name(self) -> None:
        target, rule = self._target, hosts.rule_for(self._target)
        await self._check(target, rule, "", lambda rules: bool(covering(rules, target)))

    async def check_address(self, address: Address, place: Place) -> None:
        target, by_address = self._target, Target(str(address), self._target.port)
        rule = hosts.own_rule_for(target, address, place)

        def is_opened(rules: list[Rule]) -> bool:
            return hosts.opens(rules, target, address, place)

        # A request to a database or an admin page can change things, and oven cannot tell.
        each_time = place is not Place.PUBLIC and self._caller.agent.rights is Mode.ASK
        detail = f" It leads to {place} ({address})."
        detail += " In a read-only mode that asks each time." if each_time else ""
        await self._check(by_address, rule, detail, is_opened, each_time=each_time)

    async def check_private_name(self) -> None:
        """For one that only the user's proxy can look up."""
        target = self._target

        def is_named(rules: list[Rule]) -> bool:
            own = (rule for rule in rules if hosts.host_and_port(rule).host == target.host)
            return bool(covering(own, target))

        each_time = self._caller.agent.rights is Mode.ASK
        detail = " It is a name on a private network."
        await self._check(target, hosts.rule_for(target), detail, is_named, each_time=each_time)

    async def _check(
        self,
        judged: Target,
        rule: Rule,
        detail: str,
        is_allowed: Callable[[list[Rule]], bool],
        *,
        each_time: bool = False,
    ) -> None:
        caller, policy = self._caller, self._policy

        def asking_rule() -> Rule | None:
            return covering(policy.rules(Decision.ASK, NETWORK), judged)

        def is_settled() -> bool:
            if denial := covering(policy.rules(Decision.DENY, NETWORK), judged):
                raise self._refusal(f"The rule {denial} denies it.")
            if rule in caller.refused:
                raise Refused(caller.refused[rule])
            if asking_rule():
                return bool(covering(caller.granted, self._target)) and is_allowed(caller.granted)
            lasting = [] if each_time else policy.rules(Decision.RUN, NETWORK) + policy.granted
            return caller.agent.rights is Mode.AUTO or is_allowed(lasting + caller.granted)

        if is_settled():
            return
        with self._network.clock.stopped():
            async with self._network.asking if caller.agent.ask else nullcontext():
                if not is_settled():  # by the answer for another connection
                    if asks := asking_rule():
                        detail += f" The rule {asks} asks about it."
                    await self._ask(rule, detail, may_last=not (asks or each_time))
                    # A deny rule may have come meanwhile, and a saved one may cover something else.
                    is_settled()

    async def _ask(self, rule: Rule, detail: str, *, may_last: bool) -> None:
        caller = self._caller
        reason = f"`{clip(' '.join(caller.command.split()), 200)}` wants to connect.{detail}"
        if others := hosts.COMPANIONS.get(rule.pattern):
            reason += f" The answer covers {', '.join([rule.pattern, *others])}."
        offer = str(rule) if may_last else ""
        request = Approval(
            NETWORK, str(self._target), self._network.api.mask(reason), rule=offer, session=may_last
        )
        caller.waits_for = rule
        try:
            answer = await caller.agent.ask(request) if caller.agent.ask else None
        finally:
            caller.waits_for = None
        if answer and answer.allow:
            caller.granted.append(rule)
            if may_last and answer.always:
                await self._policy.remember(answer.text or offer)
            elif may_last and answer.session:
                self._policy.granted.append(rule)
            return
        if answer and not answer.is_from_nobody:
            why = f"The user said no. {answer.text or 'Do not try it another way.'}"
        else:
            flag = f" The user can allow it with --allow '{rule}'." if may_last else ""
            why = f"{detail.lstrip()} Nobody can approve it in this run.{flag}".lstrip()
        refusal = self._refusal(why)
        caller.refused[rule] = str(refusal)
        raise refusal

    def _refusal(self, why: str) -> Refused:
        caller, target = self._caller, str(self._target)
        text = f"The sandbox refused the connection to {target}. {why}"
        if caller.tell(text):
            call = evolve(caller.call, name=NETWORK, arguments={"host": target})
            caller.agent.emit(CallDenied(call, target, why))
        return Refused(text)
