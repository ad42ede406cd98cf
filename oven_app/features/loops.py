"""A model that repeats one failing call is told so, then stopped. Useful repetition goes on.

A failure counts as a repeat only if the call and its result are the same as before, and nothing
new has happened since: no edit, no other call or result, no word from the user.
"""

import re
from collections import Counter
from weakref import WeakKeyDictionary

from oven import Agent, AssistantMessage, LimitReached, Message, ToolCall, ToolResult, UserMessage
from oven_app import ExtensionApi, Origin
from oven_app.stages import BeforeRequest

TELL_AT = 3
STOP_AT = 5
POLLS_PER_REPEAT = 10  # after a wait, the same call may well end differently

# Times, addresses and the ids of stored outputs differ between runs of the same failure.
_INCIDENTAL = r"(?<!\d)\d+(?:(?:[.:]\d+)+| ?m?s\b)|0x[0-9a-f]+|\bo[0-9a-f]{8}\b|\(\d{3,}\)"


class Repeats:
    """One agent's calls since the user last spoke."""

    def __init__(self) -> None:
        self.last_reply: Message | None = None
        self._seen: set[int] = set()
        self._failures = Counter[int]()  # in polls
        self._has_waited = False

    def add(self, step: list[tuple[ToolCall, ToolResult]]) -> tuple[int, str]:
        """The count that the step's most repeated failure has just reached, or 0, and its tool."""
        outcomes = {_outcome(call, result): (call, result) for call, result in step}
        if outcomes.keys() - self._seen:
            self._seen.update(outcomes)
            self._failures.clear()
        self._has_waited |= any(_waits(call, result) for call, result in step)
        failed = {key: call.name for key, (call, result) in outcomes.items() if result.is_error}
        if not failed:
            return 0, ""
        before = self._failures.copy()
        self._failures.update(dict.fromkeys(failed, 1 if self._has_waited else POLLS_PER_REPEAT))
        self._has_waited = False
        worst = max(failed, key=self._failures.__getitem__)
        times = self._failures[worst] // POLLS_PER_REPEAT
        return times if times > before[worst] // POLLS_PER_REPEAT else 0, failed[worst]


def _outcome(call: ToolCall, result: ToolResult) -> int:
    text = re.sub(_INCIDENTAL, "", result.text) if result.is_error else result.text
    return hash((call.name, repr(sorted(call.arguments.items())), text))


def _waits(call: ToolCall, result: ToolResult) -> bool:
    if call.name == "job":
        return not result.is_error
    return bool(re.search(r"\bsleep \d", str(call.arguments.get("command", ""))))


def _latest_step(messages: list[Message]) -> list[Message]:
    """The last reply and what follows it."""
    start = len(messages) - 1
    while start > 0 and not isinstance(messages[start], AssistantMessage):
        start -= 1
    return messages[start:]


def register(api: ExtensionApi) -> None:
    by_agent = WeakKeyDictionary[Agent, Repeats]()

    def check(agent: Agent) -> None:
        # The history also has the calls that never ran: denied ones, and those with bad arguments.
        step = _latest_step(agent.history.messages)
        if any(isinstance(each, UserMessage) and each.origin is not Origin.NOTE for each in step):
            by_agent.pop(agent, None)
            return
        repeats = by_agent.setdefault(agent, Repeats())
        if not step or not isinstance(reply := step[0], AssistantMessage):
            return
        if reply is repeats.last_reply:  # the request is being tried again
            return
        repeats.last_reply = reply
        results = (each for each in step if isinstance(each, ToolResult))
        times, tool = repeats.add(list(zip(reply.calls, results, strict=False)))
        if times >= STOP_AT:
            raise LimitReached(
                f"The model kept repeating one failing `{tool}` call, though it was told to stop. "
                "Look at that call's error, and say how to go on."
            )
        if times >= TELL_AT:
            agent.note(
                f"That same `{tool}` call keeps failing in the same way, and nothing has changed. "
                "Try another way, or say what blocks you. Repeating it will end the turn."
            )

    api.before_request(check, stage=BeforeRequest.REVIEW)
