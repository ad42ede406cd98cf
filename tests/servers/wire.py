"""What the wire formats share: a neutral view of a conversation, and the shape of a format."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import orjson

from .script import Say, Usage

Json = dict[str, Any]
Kind = Literal["system", "user", "assistant", "reasoning", "call", "result", "image"]


class Invalid(Exception):
    """A request that a real provider would answer with a 400."""

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code


class Part(NamedTuple):
    """One block of a conversation."""

    kind: Kind
    text: str = ""  # for a call, its name and arguments
    id: str = ""  # a call's id, or the signature of reasoning


@dataclass(frozen=True)
class Rules:
    """How this server differs from others."""

    issuer: str
    demand_reasoning_content: bool = False
    allow_later_system: bool = False

    def sign(self, *facts: str) -> str:
        return hashlib.sha256(orjson.dumps([self.issuer, *facts])).hexdigest()[:32]


class Prefix(NamedTuple):
    """The tools and the first parts of a conversation, summed up."""

    digest: str  # of all but the reasoning
    size: int  # in characters
    unanswered: frozenset[str] = frozenset()
    last_kind: Kind | None = None
    last_signature: str = ""


@dataclass(frozen=True)
class Conversation:
    """A request's history. A system prompt given outside of it is the first part."""

    model: str
    parts: list[Part]
    prefixes: list[Prefix]  # one before each part, and one after the last
    known: int  # how many leading parts the last valid request had too


@dataclass(frozen=True)
class Reply:
    """All that a format needs to stream a `Say`."""

    say: Say
    usage: Usage
    serial: str  # makes ids unique
    rules: Rules
    conversation: Conversation
    body: Json


class WireFormat(Protocol):
    """Each format is a module with these names."""

    PATH: str
    PING: bytes
    HISTORY: str  # the body's key for the list of messages

    def tool_names(self, body: Json) -> list[str]: ...
    def leading_parts(self, body: Json) -> list[Part]: ...
    def parts(self, message: Json) -> Iterator[Part]: ...
    def check_message(self, message: Json, previous: Json | None, rules: Rules) -> None: ...
    def check_request(
        self, body: Json, raw: bytes, headers: Mapping[str, str], conversation: Conversation
    ) -> None: ...
    def overflow(self, tokens: int, window: int) -> Invalid: ...
    def error_body(self, status: int, message: str, code: str | None) -> Json: ...
    def error_event(self, status: int, message: str, code: str | None) -> bytes: ...
    def events(self, reply: Reply) -> Iterator[bytes]: ...


def require(condition: object, message: str, code: str | None = None) -> None:
    if not condition:
        raise Invalid(message, code)


def require_identifier(value: object, what: str, limit: int = 64) -> None:
    require(
        isinstance(value, str) and len(value) <= limit and re.fullmatch(r"[a-zA-Z0-9_-]+", value),
        f"{what} {value!r} must match ^[a-zA-Z0-9_-]{{1,{limit}}}$",
    )


def require_text(text: str) -> None:
    require(text.strip(), "text content blocks must contain non-whitespace text")


def require_arguments(arguments: str) -> None:
    try:
        parsed = orjson.loads(arguments)
    except orjson.JSONDecodeError:
        parsed = None
    require(isinstance(parsed, dict), f"call arguments must be a JSON object: {arguments!r:.80}")


def blocks(content: str | list[Json] | None, text_type: str = "text") -> list[Json]:
    """Content as a list of blocks; a string is short for one text block."""
    if isinstance(content, str):
        return [{"type": text_type, "text": content}]
    return content or []


def text_of(content: str | list[Json] | None) -> str:
    return "\n".join(block["text"] for block in blocks(content) if "text" in block)


def canonical(value: object) -> str:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()


def unmarked(block: Json) -> Json:
    return {key: value for key, value in block.items() if key != "cache_control"}


def content_parts(kind: Kind, content: str | list[Json] | None) -> Iterator[Part]:
    for block in blocks(content):
        if "text" in block:
            yield Part(kind, block["text"])
        else:
            yield Part("image", canonical(unmarked(block)))


def data_event(payload: Json) -> bytes:
    return b"data: %s\n\n" % orjson.dumps(payload)


def named_event(name: str, /, **fields: object) -> bytes:
    return b"event: %s\n%s" % (name.encode(), data_event({"type": name, **fields}))
