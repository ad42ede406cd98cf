"""What a cancelled reply has cost. Most servers count only at the end, but bill it all the same."""

import re

from attrs import evolve

from oven.messages import BYTES_PER_TOKEN, IMAGE_TOKENS, Usage
from oven.providers.reply import Decoder

_ENCODED = rb"(?<![\w+/=-])[\w+/=-]{%d,}" % (IMAGE_TOKENS * BYTES_PER_TOKEN)


def of_cancelled(decoder: Decoder, body: bytes, earlier: tuple[int, Usage] | None) -> Usage:
    """`earlier` has the size and the usage of the conversation's last request."""
    written = sum(len(draft.text.encode(errors="replace")) for draft in decoder.drafts)
    usage = decoder.usage if decoder.usage.prompt else _prompt(body, earlier)
    return evolve(usage, output=max(usage.output, written // BYTES_PER_TOKEN), estimated=True)


def _prompt(body: bytes, earlier: tuple[int, Usage] | None) -> Usage:
    if not earlier or earlier[0] > len(body):
        return Usage(input=_tokens(body))
    size, usage = earlier
    cached = usage.prompt if usage.cache_read or usage.cache_write else 0
    return Usage(input=usage.prompt - cached + _tokens(body[size:]), cache_read=cached)


def _tokens(text: bytes) -> int:
    """An image costs far less than its base64 would."""
    rest, images = re.subn(_ENCODED, b"", text)
    return len(rest) // BYTES_PER_TOKEN + images * IMAGE_TOKENS
