"""Estimating tokens from a text's length."""

from oven import Message
from oven.messages import BYTES_PER_TOKEN, IMAGE_TOKENS, Image, Thinking
from oven.transcript import parts_of, plain_text

MESSAGE_TOKENS = 8  # role markers and ids


def estimate_text(text: str) -> int:
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return size // BYTES_PER_TOKEN


def estimate(message: Message) -> int:
    tokens = MESSAGE_TOKENS + estimate_text(plain_text(message))
    for part in parts_of(message):
        if isinstance(part, Image):
            tokens += IMAGE_TOKENS
        elif isinstance(part, Thinking):
            tokens += estimate_text(part.text)
    return tokens
