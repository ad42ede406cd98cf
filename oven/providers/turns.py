"""A conversation as turns: runs of messages from one side, with nothing blank between them."""

from collections.abc import Iterable, Iterator, Sequence

from oven.messages import (
    AssistantMessage,
    Image,
    Message,
    Part,
    Text,
    ToolCall,
    ToolChange,
    ToolSpec,
    UserMessage,
)
from oven.provider import ModelRequest


def has_content(part: Part) -> bool:
    return bool(part.text.strip()) if isinstance(part, Text) else isinstance(part, Image | ToolCall)


def turns(messages: Sequence[Message], start: int) -> Iterator[tuple[list[Message], int, int]]:
    """Each turn, the index where the next begins, and that of the message which showed it.

    Both are 0 for the last turn, which the next message may still join.
    """
    turn: list[Message] = []
    waiting: list[Message] = []  # tool changes alone make no turn: they join a user's
    end = start
    for index in range(start, len(messages)):
        message = messages[index]
        from_model = isinstance(message, AssistantMessage)
        after_model = bool(turn) and isinstance(turn[0], AssistantMessage)
        if isinstance(message, AssistantMessage | UserMessage) and not any(
            map(has_content, message.parts)
        ):
            if not from_model:
                (turn if turn and not after_model else waiting).append(message)
            continue
        if turn and from_model != after_model:
            yield turn, end if after_model else index, index
            turn = []
        if not from_model:
            turn += waiting
            waiting = []
        turn.append(message)
        end = index + 1
    if turn:
        yield turn, 0, 0


def tool_changes(messages: Iterable[Message]) -> list[ToolChange]:
    return [
        part
        for message in messages
        if type(message) is UserMessage
        for part in message.parts
        if type(part) is ToolChange
    ]


def net_change(changes: Iterable[ToolChange]) -> ToolChange:
    """Cycling through the modes and back changes nothing."""
    added: dict[str, ToolSpec] = {}
    removed: dict[str, ToolSpec] = {}
    for change in changes:
        removed |= {tool.name: tool for tool in change.removed if not added.pop(tool.name, None)}
        added |= {tool.name: tool for tool in change.added if not removed.pop(tool.name, None)}
    return ToolChange(tuple(added.values()), tuple(removed.values()))


def first_tools(request: ModelRequest) -> tuple[ToolSpec, ...] | None:
    """The tools before any change, or None unless the recorded changes lead to those of now.

    A tool that was defined anew also gives None, as no format can withdraw a definition.
    """
    changes = tool_changes(request.messages)
    if not changes:
        return None
    tools = {tool.name: tool for tool in request.tools}
    definitions = dict(tools)
    for change in reversed(changes):
        if any(tools.pop(tool.name, None) != tool for tool in change.added):
            return None
        for tool in change.removed:
            if tool.name in tools or definitions.setdefault(tool.name, tool) != tool:
                return None
            tools[tool.name] = tool
    return tuple(tools[name] for name in sorted(tools)) or None
