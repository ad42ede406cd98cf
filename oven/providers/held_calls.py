"""Calls as JSON schemas, to which a local server can hold what its model writes."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from attrs import evolve

from oven import jsontext
from oven.messages import AssistantMessage, Text, ToolCall, ToolSpec
from oven.providers.reply import arguments_text, new_call_id, parse_arguments

Schema = dict[str, Any]
_PLAIN = ("string", "integer", "number", "boolean")


def closed_object(**properties: object) -> Schema:
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


def call_schema(tool: ToolSpec) -> Schema:
    """Servers turn only part of JSON Schema into a grammar, so only plain types are passed on."""
    given = tool.parameters.get("properties", {})
    types = {name: isinstance(each, dict) and each.get("type") for name, each in given.items()}
    arguments: Schema = {"type": "object", "additionalProperties": True}
    if types and all(kind in _PLAIN for kind in types.values()):
        arguments = closed_object(**{name: {"type": kind} for name, kind in types.items()})
        arguments["required"] = tool.parameters.get("required", [])
    return closed_object(name={"const": tool.name}, arguments=arguments)


def step_schema(tools: Iterable[ToolSpec]) -> Schema:
    """Words come first: a small model that must open with the call makes the wrong edit."""
    call = {"anyOf": [*map(call_schema, tools), {"type": "null"}]}
    return closed_object(reasoning={"type": "string"}, call=call)


def unpacked(reply: AssistantMessage) -> AssistantMessage:
    """The words and the call of a reply that fits `step_schema`. Any other stays as it is."""
    thinking = [part for part in reply.parts if not isinstance(part, Text)]
    with suppress(ValueError):
        match jsontext.loads(reply.text.encode()):
            case {"reasoning": str(words), "call": None} if words.strip():
                return evolve(reply, parts=(*thinking, Text(words)))
            case {"reasoning": str(words), "call": {"name": str(name), "arguments": given}}:
                call = ToolCall(new_call_id(), name, *parse_arguments(arguments_text(given)))
                said = [Text(words)] if words.strip() else []
                return evolve(reply, parts=(*thinking, *said, call))
    return reply
