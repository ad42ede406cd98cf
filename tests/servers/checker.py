"""Judges requests as strictly as real providers do."""

from collections.abc import Sequence
from itertools import chain

import orjson

from . import wire
from .request import Request, history_of
from .wire import Conversation, Invalid, Json, Part, Rules, WireFormat, require


class Checker:
    """Checks one format. It reads only the messages that the request before did not have."""

    def __init__(self, wire_format: WireFormat, rules: Rules) -> None:
        self._format = wire_format
        self._rules = rules
        self._messages: list[Json] = []
        self._parts: list[list[Part]] = []  # for each of those messages

    def check(self, request: Request) -> tuple[Json, Conversation]:
        try:
            body = orjson.loads(request.raw)
        except orjson.JSONDecodeError as error:
            raise Invalid(f"The request body is not valid JSON in UTF-8: {error}") from None
        try:
            return body, self._check_body(body, request)
        except KeyError as error:
            raise Invalid(f"Missing required parameter: {error}") from None
        except (TypeError, AttributeError) as error:
            raise Invalid(f"A parameter has the wrong type: {error}") from None

    def _check_body(self, body: Json, request: Request) -> Conversation:
        require(body["model"], "you must provide a model parameter")
        require(body.get("stream") is True, "this server only streams")
        names = self._format.tool_names(body)
        require(len(set(names)) == len(names), "tool names must be unique")
        for name in names:
            wire.require_identifier(name, "tool name")
        history = history_of(body, self._format)
        require(history, "at least one message is required")
        parts = self._format.leading_parts(body) + self._read(history)
        _check_pairing(parts)
        tools = wire.canonical([wire.unmarked(tool) for tool in body.get("tools", ())])
        conversation = Conversation(body["model"], tools.encode(), parts)
        self._format.check_request(body, request.headers, conversation, self._rules)
        # The request is kept, and a parsed body for each step of a long turn would fill memory.
        request.parts, request.tool_names = parts, names
        return conversation

    def _read(self, history: list[Json]) -> list[Part]:
        known = shared_length(history, self._messages)
        parts = self._parts[:known]
        for index in range(known, len(history)):
            previous = history[index - 1] if index else None
            try:
                self._format.check_message(history[index], previous, self._rules)
            except Invalid as error:
                raise Invalid(f"{self._format.HISTORY}.{index}: {error}", error.code) from None
            parts.append(list(self._format.parts(history[index])))
        self._messages, self._parts = history, parts
        return list(chain.from_iterable(parts))


def shared_length(one: Sequence[object], other: Sequence[object]) -> int:
    """How many leading items are equal."""
    for index, (mine, theirs) in enumerate(zip(one, other, strict=False)):
        if mine != theirs:
            return index
    return min(len(one), len(other))


def _check_pairing(parts: Sequence[Part]) -> None:
    """Each call has one result, and nothing stands between a reply and its results."""
    seen: set[str] = set()
    unanswered: set[str] = set()
    answering = False
    for kind, _, call_id in parts:
        if kind == "result":
            if call_id not in unanswered:
                problem = "was answered already" if call_id in seen else "matches no call"
                raise Invalid(f"unexpected tool result: id {call_id} {problem}")
            unanswered.remove(call_id)
            answering = bool(unanswered)
        elif unanswered and (answering or kind in ("user", "system", "image")):
            break
        elif kind == "call":
            if call_id in seen:
                raise Invalid(f"tool call ids must be unique: {call_id}")
            seen.add(call_id)
            unanswered.add(call_id)
    require(
        not unanswered,
        f"tool calls without results immediately after: {', '.join(sorted(unanswered))}",
    )
