"""Anthropic Messages, with thinking that is bound to its conversation."""

from collections.abc import Iterator, Mapping

from . import wire
from .wire import Conversation, Invalid, Json, Part, Prefix, Reply, Rules, named_event, require

PATH = "/v1/messages"
PING = named_event("ping")
HISTORY = "messages"

_BLOCK_TYPES = {
    "user": ("text", "image", "document", "tool_result"),
    "assistant": ("text", "thinking", "redacted_thinking", "tool_use"),
    "system": ("text", "tool_addition", "tool_removal"),
}
_STOP_REASONS = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "content_filter": "refusal",
}
_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}


def tool_names(body: Json) -> list[str]:
    return [tool["name"] for tool in body.get("tools", ())]


def leading_parts(body: Json) -> list[Part]:
    return list(wire.content_parts("system", body.get("system") or None))


def parts(message: Json) -> Iterator[Part]:
    for block in wire.blocks(message["content"]):
        match block["type"]:
            case "thinking":
                yield Part("reasoning", block["thinking"], block["signature"])
            case "redacted_thinking":
                yield Part("reasoning", "", block["data"])
            case "tool_use":
                yield Part("call", f"{block['name']} {wire.canonical(block['input'])}", block["id"])
            case "tool_result":
                yield Part("result", wire.text_of(block.get("content")), block["tool_use_id"])
            case _:
                yield from wire.content_parts(message["role"], [block])


def check_message(message: Json, previous: Json | None, rules: Rules) -> None:
    role, content = message["role"], wire.blocks(message["content"])
    require(
        role in ("user", "assistant") or (role == "system" and rules.allow_later_system),
        f"unexpected role {role!r}; the system prompt is the top-level `system` parameter",
    )
    previous_role = previous and previous["role"]
    require(role != "system" or previous_role == "user", "a system entry must follow a user turn")
    require((previous_role, role) != ("system", "user"), "a user turn follows a system entry")
    require(content, "all messages must have non-empty content")
    for block in content:
        kind = block["type"]
        require(kind in _BLOCK_TYPES[role], f"unexpected {kind!r} block in a {role} turn")
        if kind == "text":
            wire.require_text(block["text"])
        elif kind == "tool_use":
            wire.require_identifier(block["id"], "tool_use.id")
            wire.require_identifier(block["name"], "tool_use.name")
            require(isinstance(block["input"], dict), "tool_use.input must be an object")
        elif kind == "tool_result":
            for inner in wire.blocks(block.get("content") or None):
                if inner["type"] == "text":
                    wire.require_text(inner["text"])
        elif kind in ("thinking", "redacted_thinking"):
            require("cache_control" not in block, "cache_control cannot be set on thinking blocks")
            (part,) = parts({"content": [block]})
            binding, _, seal = part.id.rpartition(".")
            require(
                seal == rules.sign(PATH, binding, part.text),
                "Invalid `signature` in `thinking` block",
            )


def check_request(
    body: Json, raw: bytes, headers: Mapping[str, str], conversation: Conversation
) -> None:
    version = headers.get("anthropic-version")
    require(version, "anthropic-version: header is required")
    require(isinstance(body.get("max_tokens"), int), "max_tokens: Field required")
    if version != "2023-06-01":
        for name in ("temperature", "top_p", "top_k"):
            require(name not in body, f"{name}: Extra inputs are not permitted")
    require(body[HISTORY][-1]["role"] != "assistant", "the conversation must end with a user turn")
    for part in leading_parts(body):
        wire.require_text(part.text)
    markers = raw.count(b'"cache_control":')  # within a string, the quotes would be escaped
    require(markers <= 4, f"A maximum of 4 blocks with cache_control is allowed. Found {markers}.")
    new = slice(conversation.known, None)
    for part, before in zip(conversation.parts[new], conversation.prefixes[new], strict=False):
        # The first block present may have lost its predecessors, so its binding may be longer.
        require(
            part.kind != "reasoning" or part.id.startswith(_binding(before)),
            "Invalid `signature` in `thinking` block. The block is bound to a different"
            " conversation.",
        )


def _binding(before: Prefix) -> str:
    """What a signature starts with: all that came before, and the last thinking block's seal."""
    return f"{before.digest}.{before.last_signature.rpartition('.')[2]}"


def overflow(tokens: int, window: int) -> Invalid:
    return Invalid(f"prompt is too long: {tokens} tokens > {window} maximum")


def error_body(status: int, message: str, code: str | None) -> Json:
    error: Json = {"type": _ERROR_TYPES.get(status, "api_error"), "message": message}
    if code:
        error["details"] = {"error_code": code}
    return {"type": "error", "error": error, "request_id": "req_scripted"}


def error_event(status: int, message: str, code: str | None) -> bytes:
    return named_event("error", error=error_body(status, message, code)["error"])


def events(reply: Reply) -> Iterator[bytes]:
    say, usage = reply.say, reply.usage
    message = {
        "id": f"msg_{reply.serial}",
        "type": "message",
        "role": "assistant",
        "model": reply.conversation.model,
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.input - usage.cached - usage.written,
            "cache_read_input_tokens": usage.cached,
            "cache_creation_input_tokens": usage.written,
            "cache_creation": {
                "ephemeral_1h_input_tokens": usage.written_for_an_hour,
                "ephemeral_5m_input_tokens": usage.written - usage.written_for_an_hour,
            },
            "output_tokens": 1,
        },
    }
    yield named_event("message_start", message=message)
    for index, (block, deltas) in enumerate(_content(reply)):
        yield named_event("content_block_start", index=index, content_block=block)
        yield from (named_event("content_block_delta", index=index, delta=d) for d in deltas)
        yield named_event("content_block_stop", index=index)
    stop = {"stop_reason": _STOP_REASONS.get(say.reason, say.reason), "stop_sequence": None}
    yield named_event("message_delta", delta=stop, usage={"output_tokens": usage.output})
    yield named_event("message_stop")


def _content(reply: Reply) -> Iterator[tuple[Json, list[Json]]]:
    """Each block as it starts, with its deltas."""
    say = reply.say

    def deltas(kind: str, field: str, text: str) -> list[Json]:
        return [{"type": kind, field: piece} for piece in say.deltas(text)]

    if say.thinking:
        binding = _binding(reply.conversation.prefixes[-1])
        signature = f"{binding}.{reply.rules.sign(PATH, binding, say.thinking)}"
        thought = deltas("thinking_delta", "thinking", say.thinking)
        thought.append({"type": "signature_delta", "signature": signature})
        yield {"type": "thinking", "thinking": "", "signature": ""}, thought
    if say.text:
        yield {"type": "text", "text": ""}, deltas("text_delta", "text", say.text)
    for index, call in enumerate(say.calls):
        call_id = f"toolu_{reply.serial}_{index}" if call.id is None else call.id
        block = {"type": "tool_use", "id": call_id, "name": call.name, "input": {}}
        yield block, deltas("input_json_delta", "partial_json", call.arguments_json)
