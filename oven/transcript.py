"""Messages as plain text, for searching, summarising and measuring them."""

from oven.messages import (
    AssistantMessage,
    Image,
    Message,
    Part,
    Text,
    ToolCall,
    ToolResult,
    UserMessage,
)
from oven.values import to_json
from oven.wording import clip


def speaker(message: Message) -> str:
    if isinstance(message, UserMessage):
        return f"user {message.origin}"
    return "assistant" if isinstance(message, AssistantMessage) else "tool result"


def parts_of(message: Message) -> tuple[Part, ...]:
    if isinstance(message, ToolResult):
        return (Text(message.text), *message.images)
    assert isinstance(message, UserMessage | AssistantMessage)
    return message.parts


def plain_text(message: Message) -> str:
    """Leaves out reasoning, which must not reach another model as text."""
    return "\n".join(filter(None, map(_part_text, parts_of(message))))


def labelled(message: Message, limit: int | None = None) -> str:
    """The text under the name of its speaker, clipped if there is a limit."""
    text = plain_text(message)
    return f"[{speaker(message)}]\n{text if limit is None else clip(text, limit)}"


def _part_text(part: Part) -> str:
    match part:
        case Text(text):
            return text
        case ToolCall(name=name, arguments=arguments):
            return f"{name}({to_json(arguments).decode()})"
        case Image():
            return "[image]"
    return ""
