"""A model that says what it is told to."""

import inspect
import itertools
import re
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeAlias

import trio
from attrs import evolve

from oven.errors import ProviderError
from oven.events import Emit, TextDelta, ThinkingDelta
from oven.messages import AssistantMessage, Part, Text, Thinking, ToolCall, Usage
from oven.provider import ModelRequest

Reply: TypeAlias = str | Part | list[str | Part] | AssistantMessage | Exception
Line: TypeAlias = Reply | Callable[[ModelRequest], Reply | Awaitable[Reply]]


def call(name: str, /, **arguments: Any) -> ToolCall:
    """A call for a script. The provider gives it an id."""
    return ToolCall("", name, arguments)


class ScriptedProvider:
    """Answers each request with the next line of its script, and keeps the requests.

    A line is text, a `call`, a list of those, a whole message, an error to raise, or a function
    (async or not) from the request to any of these. A function alone answers every request.
    """

    def __init__(
        self, script: Iterable[Line] | Line, *, model: str = "scripted", word_delay: float = 0.0
    ) -> None:
        lines: Any = itertools.repeat(script) if callable(script) else script
        self._lines = iter([lines] if isinstance(lines, str) else lines)
        self._word_delay = word_delay
        self._call_numbers = itertools.count(1)
        self.model = model
        self.requests: list[ModelRequest] = []

    async def complete(self, request: ModelRequest, emit: Emit) -> AssistantMessage:
        self.requests.append(request)
        await trio.lowlevel.checkpoint()
        line = next(self._lines, ProviderError("The scripted model has no more replies."))
        if callable(line):
            line = line(request)
        if inspect.isawaitable(line):
            line = await line
        if isinstance(line, Exception):
            raise line
        message = line if isinstance(line, AssistantMessage) else _message(line)
        parts = [await self._say(part, request, emit) for part in message.parts]
        return evolve(message, parts=tuple(parts), model=self.model)

    async def aclose(self) -> None:
        """There is no connection to close."""

    async def _say(self, part: Part, request: ModelRequest, emit: Emit) -> Part:
        if isinstance(part, Text | Thinking):
            delta = TextDelta if isinstance(part, Text) else ThinkingDelta
            for word in re.findall(r"\s*\S+|\s+", part.text):
                emit(delta(word))
                await trio.sleep(self._word_delay)
        if isinstance(part, ToolCall) and not part.id:
            # The history's length keeps ids apart when a new provider resumes a session.
            return evolve(part, id=f"call_{len(request.messages)}_{next(self._call_numbers)}")
        return part


def _message(line: str | Part | list[str | Part]) -> AssistantMessage:
    items = line if isinstance(line, list) else [line]
    parts = tuple(Text(item) if isinstance(item, str) else item for item in items)
    return AssistantMessage(parts, usage=Usage(cost=0.0))
