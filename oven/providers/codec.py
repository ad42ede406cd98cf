"""From a conversation to a request's bytes: what all formats share.

A conversation is a series of turns, each a run of messages from one side. A turn is encoded
once and its bytes are kept, so a step costs the same however long the conversation is.
"""

import hashlib
import re
import weakref
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from attrs import evolve

from oven import jsontext
from oven.events import Emit
from oven.lazy import lazy
from oven.messages import (
    AssistantMessage,
    Image,
    Message,
    Part,
    Text,
    Thinking,
    ToolCall,
    ToolChange,
    ToolResult,
    ToolSpec,
    UserMessage,
)
from oven.provider import ModelRequest, Sampling
from oven.providers.endpoint import Endpoint, Quirks
from oven.providers.reply import Decoder, Json
from oven.providers.turns import first_tools, has_content, net_change, tool_changes, turns

if TYPE_CHECKING:
    from oven.providers import complaints
else:
    complaints = lazy("oven.providers.complaints")

# What Gemini documents for calls that it did not make itself.
NO_SIGNATURE = "skip_thought_signature_validator"
_CAP_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_REASONING_REFUSED = (
    r"signature|bound to a different|encrypted|decrypt|reasoning. item|'rs_|thinking. block"
)


class Transcript:
    """The encoded turns of one conversation under one system prompt and one set of tools."""

    def __init__(self, system: str, tools: tuple[ToolSpec, ...], tool_changes: bool) -> None:
        self.system = system
        self.tools = tools  # those declared at the top of each request
        self.tool_changes = tool_changes  # whether later changes are sent as such
        self.items: list[bytes] = []
        self.fingerprint = 0  # of the tools, the system prompt and the items
        self.call_ids: dict[str, str] = {}  # ours to the wire's
        self.call_names: dict[str, str] = {}  # by the wire's id, for results that must name theirs
        self.known_tools = {tool.name: tool for tool in tools}
        self.text_calls: set[str] = set()  # the wire's ids of calls that were not sent as JSON
        self.settled = 0  # how many messages `items` stands for
        # The messages that were encoded. The first is left out: its collection frees this object.
        self.basis: tuple[Message, ...] = ()


class Encoded(NamedTuple):
    """A request, and what is needed to make sense of its reply."""

    body: bytes
    headers: dict[str, str]
    prefix: int
    used_ids: Mapping[str, str]
    output_cap: int  # 0 if there is none


class Codec(ABC):
    """One wire format for one endpoint. It does no I/O."""

    path: ClassVar[str]
    items_field: ClassVar[str]
    # Words in a refusal, and the quirks that they call for.
    lessons: ClassVar[Sequence[tuple[str, Json]]] = ()
    optional_fields: ClassVar[Sequence[str]] = ()  # left out once a refusal names them

    def __init__(self, endpoint: Endpoint, refused: frozenset[int] = frozenset()) -> None:
        self.endpoint = endpoint
        self.quirks = endpoint.quirks
        self._refused = refused  # the prefixes of replies whose reasoning the server turned down
        self._transcripts: dict[tuple[str, int], tuple[weakref.ref[Message], Transcript]] = {}

    @abstractmethod
    def decoder(self, emit: Emit) -> Decoder: ...

    @abstractmethod
    def fields(self, request: ModelRequest, transcript: Transcript) -> Json:
        """The body without its items."""

    @abstractmethod
    def opening(self, system: str) -> list[Json]:
        """The items that come before the first message."""

    @abstractmethod
    def user_turn(
        self, results: list[ToolResult], parts: list[Part], transcript: Transcript
    ) -> list[Json]: ...

    @abstractmethod
    def assistant_turn(self, parts: list[Part], transcript: Transcript) -> list[Json]:
        """Only parts that this model issued still have their opaque data."""

    def url(self) -> str:
        return self.endpoint.url(self.path)

    def mark_cache(self, items: list[bytes], request: ModelRequest) -> None:  # noqa: B027
        """Add the markers that move with each request. Most formats have none."""

    def headers(self, transcript: Transcript) -> dict[str, str]:
        return self.endpoint.request_headers() | {"content-type": "application/json"}

    def sampling_fields(self, sampling: Sampling) -> Json:
        given = {"temperature": sampling.temperature, "top_p": sampling.top_p}
        return {k: v for k, v in given.items() if v is not None and k not in self.quirks.omit}

    def takes_tool_changes(self) -> bool:
        return False

    def tool_change(self, change: ToolChange, transcript: Transcript) -> list[Json]:
        """The items that follow a user turn in which the visible tools changed."""
        return []

    def wire_id(self, call: ToolCall, transcript: Transcript, issued_here: bool) -> str:
        return fit_id(call.id, r"[\w-]{1,64}", 24)

    def encode(self, request: ModelRequest) -> Encoded:
        messages = tuple(request.messages)
        transcript = self._transcript_for(request, messages)
        last_turn, prefix = self._extend(transcript, messages)
        items = [*transcript.items, *last_turn] or [b""]
        self.mark_cache(items, request)
        fields = {**self.fields(request, transcript), **self.quirks.extra_body}
        head = {name: value for name, value in fields.items() if name not in self.quirks.omit}
        if sampling := request.sampling:
            head = _merged(_merged(head, self.sampling_fields(sampling)), sampling.extra_body or {})
            head.pop(self.items_field, None)
        # The items come last, so that each request starts with the bytes of the one before.
        items[0] = jsontext.dumps(head | {self.items_field: []})[:-2] + items[0]
        items[-1] += b"]}"
        cap = next((head[name] for name in _CAP_FIELDS if name in head), 0)
        return Encoded(b",".join(items), self.headers(transcript), prefix, transcript.call_ids, cap)

    def at(self, endpoint: Endpoint) -> Self:
        return type(self)(endpoint, self._refused)

    def adapted(self, complaint: str, request: ModelRequest, sent: Encoded) -> Self | None:
        """A codec that avoids what the server complains of, if there is one."""
        for quirks, refused in self._remedies(complaint, request, sent.output_cap):
            codec = type(self)(evolve(self.endpoint, quirks=quirks), refused)
            other = codec.encode(request)
            if (other.body, other.headers) != (sent.body, sent.headers):
                return codec
        return None

    def _remedies(
        self, complaint: str, request: ModelRequest, output_cap: int
    ) -> Iterator[tuple[Quirks, frozenset[int]]]:
        if highest := complaints.highest_output(complaint.lower(), output_cap):
            yield evolve(self.quirks, output_limit=highest), self._refused
        for words, change in self.lessons:
            if re.search(words, complaint, re.IGNORECASE):
                yield evolve(self.quirks, **change), self._refused
        if re.search(_REASONING_REFUSED, complaint, re.IGNORECASE):
            yield self.quirks, self._refused.union(_prefixes(request.messages))
        for name in self.optional_fields:
            if re.search(rf"\b{name}\b", complaint):
                yield evolve(self.quirks, omit=self.quirks.omit | {name}), self._refused

    def _extend(
        self, transcript: Transcript, messages: tuple[Message, ...]
    ) -> tuple[list[bytes], int]:
        """Add all turns but the last. Returns its items, and the fingerprint with them."""
        items, prefix, seen = list[bytes](), transcript.fingerprint, len(transcript.basis)
        for turn, end, shown_by in turns(messages, transcript.settled):
            change = net_change(tool_changes(turn) if transcript.tool_changes else ())
            items = [jsontext.dumps(item) for item in self._encode_turn(turn, change, transcript)]
            prefix = zlib.crc32(b"".join(items), prefix)
            if end:
                # Copied, as orjson's bytes hold on to a buffer of many times their size.
                transcript.items += (bytes(memoryview(item)) for item in items)
                transcript.known_tools.update((tool.name, tool) for tool in change.added)
                transcript.fingerprint, transcript.settled, seen = prefix, end, shown_by
        transcript.basis = messages[1 : seen + 1]
        return items, prefix

    def _transcript_for(self, request: ModelRequest, messages: tuple[Message, ...]) -> Transcript:
        declared = first_tools(request) if self.takes_tool_changes() else None
        tools = declared or request.tools
        setting = (request.system, tools, declared is not None)
        key = (request.cache_key, id(messages[0]) if messages else 0)
        if key in self._transcripts:
            kept = self._transcripts[key][1]
            same_setting = (kept.system, kept.tools, kept.tool_changes) == setting
            if same_setting and messages[1 : len(kept.basis) + 1] == kept.basis:
                return kept
        transcript = Transcript(*setting)
        if request.system.strip():
            transcript.items = [jsontext.dumps(item) for item in self.opening(request.system)]
        specs = [function_spec(tool) for tool in tools]
        transcript.fingerprint = zlib.crc32(jsontext.dumps([request.system, specs]))
        if messages:
            cache = self._transcripts
            cache[key] = (weakref.ref(messages[0], lambda _: cache.pop(key, None)), transcript)
        return transcript

    def _encode_turn(
        self, turn: list[Message], change: ToolChange, transcript: Transcript
    ) -> list[Json]:
        parts: list[Part] = []
        results: list[ToolResult] = []
        for message in turn:
            if isinstance(message, ToolResult):
                text = message.text if message.text.strip() else "(no output)"
                call_id = transcript.call_ids.get(message.call_id, message.call_id)
                results.append(evolve(message, text=text, call_id=call_id))
            elif isinstance(message, UserMessage):
                parts += filter(has_content, message.parts)
            elif isinstance(message, AssistantMessage):
                parts += self._replayed(message, transcript)
        if isinstance(turn[0], AssistantMessage):
            return self.assistant_turn(parts, transcript)
        items = self.user_turn(results, parts, transcript)
        if change.added or change.removed:
            items += self.tool_change(change, transcript)
        return items

    def _replayed(self, message: AssistantMessage, transcript: Transcript) -> Iterator[Part]:
        issued_here = message.model == self.endpoint.name
        for part in message.parts:
            if not isinstance(part, Text | Thinking | ToolCall):
                continue
            if part.opaque and (not issued_here or part.opaque.get("prefix") in self._refused):
                part = evolve(part, opaque=None)
            if isinstance(part, ToolCall):
                if part.id not in transcript.call_ids:
                    transcript.call_ids[part.id] = self.wire_id(part, transcript, issued_here)
                # A name that the model made up must not get every later request refused.
                name = re.sub(r"[^\w-]", "_", part.name, flags=re.ASCII)[:64] or "unnamed"
                yield evolve(part, id=transcript.call_ids[part.id], name=name)
            elif has_content(part) or (isinstance(part, Thinking) and part.opaque):
                yield part


def bound_data(part: Text | Thinking | ToolCall, name: str, transcript: Transcript) -> Any:
    """Opaque data that is valid only after exactly what preceded it when it was issued."""
    opaque = part.opaque or {}
    return opaque.get(name) if opaque.get("prefix") == transcript.fingerprint else None


def fit_id(call_id: str, allowed: str, length: int) -> str:
    if re.fullmatch(allowed, call_id, re.ASCII):
        return call_id
    return hashlib.sha256(call_id.encode(errors="replace")).hexdigest()[:length]


def function_spec(tool: ToolSpec) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": tool.parameters}


def _merged(ours: Any, theirs: Any) -> Any:
    """Objects merge, unless they are of different types, which have different fields."""
    if not (isinstance(ours, dict) and isinstance(theirs, Mapping)):
        return theirs
    if "type" in theirs and theirs["type"] != ours.get("type", theirs["type"]):
        return theirs
    return ours | {name: _merged(ours.get(name), value) for name, value in theirs.items()}


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.base64}"


def labelled_images(result: ToolResult) -> list[Part]:
    """For where a result can hold only text, and its images follow as the user's."""
    return [Text(f"Images from call {result.call_id}:"), *result.images] if result.images else []


def result_text(result: ToolResult) -> str:
    """For formats that have no flag for a failed call. A command's output ends in its exit code."""
    is_unmarked = result.is_error and "exit_code" not in result.details
    return f"Error: {result.text}" if is_unmarked else result.text


def _prefixes(messages: Sequence[Message]) -> Iterator[int]:
    for message in messages:
        for part in message.parts if isinstance(message, AssistantMessage) else ():
            if opaque := getattr(part, "opaque", None):
                yield opaque.get("prefix")
