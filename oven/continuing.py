"""An answer that the output limit cut into several replies."""

from collections.abc import Sequence

from attrs import evolve

from oven.messages import AssistantMessage, Message, Origin, Stop, Text, UserMessage

MAX_CONTINUATIONS = 3
GO_ON = (
    "Your reply hit the output limit. Go on from the very character where it stopped, with no "
    "repetition and no remark: the parts will be joined."
)


def pieces_of_answer(messages: Sequence[Message]) -> list[AssistantMessage]:
    """The reply that ends `messages`, after the cut ones that it continues."""
    pieces: list[AssistantMessage] = []
    for message in reversed(messages):
        if isinstance(message, AssistantMessage) and (not pieces or message.stop is Stop.LENGTH):
            pieces.append(message)
        elif not (isinstance(message, UserMessage) and message.origin is Origin.NOTE):
            break
    return pieces[::-1]


def whole_answer(messages: Sequence[Message]) -> AssistantMessage:
    """The reply that ends `messages`, with the text of all its pieces."""
    *cut, last = pieces = pieces_of_answer(messages)
    if not cut:
        return last
    return evolve(last, parts=(Text("".join(piece.text for piece in pieces)), *last.calls))
