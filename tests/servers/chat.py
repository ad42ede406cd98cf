"""OpenAI Chat Completions, as compatible servers speak it."""

from collections.abc import Iterator, Mapping

from . import wire
from .wire import Conversation, Invalid, Json, Part, Reply, Rules, require

PATH = "/v1/chat/completions"
PING = b": ping\n\n"
HISTORY = "messages"

_SYSTEM_ROLES = ("system", "developer")
_ERROR_TYPES = {401: "authentication_error", 429: "rate_limit_error"}


def tool_names(body: Json) -> list[str]:
    return [tool["function"]["name"] for tool in body.get("tools", ())]


def leading_parts(body: Json) -> list[Part]:
    return []


def parts(message: Json) -> Iterator[Part]:
    role, content = message["role"], message.get("content")
    if role == "tool":
        yield Part("result", wire.text_of(content), message["tool_call_id"])
        return
    if message.get("reasoning_content"):
        yield Part("reasoning", message["reasoning_content"])
    if content:
        yield from wire.content_parts("system" if role in _SYSTEM_ROLES else role, content)
    for call in message.get("tool_calls") or ():
        function = call["function"]
        yield Part("call", f"{function['name']} {function['arguments']}", call["id"])


def check_message(message: Json, previous: Json | None, rules: Rules) -> None:
    role, content, calls = message["role"], message.get("content"), message.get("tool_calls")
    require(role in (*_SYSTEM_ROLES, "user", "assistant", "tool"), f"unknown role {role!r}")
    if previous and role in _SYSTEM_ROLES:
        require(rules.allow_later_system, "a system message must be the first message")
    if previous and previous.get("tool_calls"):
        require(role == "tool", "a message with 'tool_calls' must be followed by tool messages")
    require(calls != [], "'tool_calls' must not be an empty array")
    if role == "tool":
        require(content is not None, "a tool message must have content")
        return
    require(content or calls, f"a message of role {role} must not be empty")
    for block in wire.blocks(content or None):
        require(block["type"] in ("text", "image_url"), f"unknown content type {block['type']!r}")
        # Servers send, and take back, stray white space before calls.
        if block["type"] == "text" and not calls:
            wire.require_text(block["text"])
    for call in calls or ():
        require(call["type"] == "function", "a tool call's type must be 'function'")
        wire.require_identifier(call["id"], "tool call id", limit=40)
        wire.require_identifier(call["function"]["name"], "function name")
        wire.require_arguments(call["function"]["arguments"])
    if calls and rules.demand_reasoning_content:
        require(
            isinstance(message.get("reasoning_content"), str),
            "The `reasoning_content` in the thinking mode must be passed back to the API.",
        )


def check_request(
    body: Json, raw: bytes, headers: Mapping[str, str], conversation: Conversation
) -> None:
    require(body.get("tools") != [], "'tools' must not be an empty array")
    require("tools" in body or "tool_choice" not in body, "'tool_choice' needs 'tools'")


def overflow(tokens: int, window: int) -> Invalid:
    return Invalid(
        f"This model's maximum context length is {window} tokens. However, your messages resulted"
        f" in {tokens} tokens. Please reduce the length of the messages.",
        "context_length_exceeded",
    )


def error_body(status: int, message: str, code: str | None) -> Json:
    kind = "server_error" if status >= 500 else _ERROR_TYPES.get(status, "invalid_request_error")
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def error_event(status: int, message: str, code: str | None) -> bytes:
    return wire.data_event(error_body(status, message, code))


def events(reply: Reply) -> Iterator[bytes]:
    say, usage = reply.say, reply.usage
    envelope = {
        "id": f"chatcmpl-{reply.serial}",
        "object": "chat.completion.chunk",
        "created": 1,
        "model": reply.conversation.model,
    }

    def delta(finish: str | None = None, **fields: object) -> bytes:
        choice = {"index": 0, "delta": fields, "finish_reason": finish}
        return wire.data_event({**envelope, "choices": [choice]})

    yield delta(role="assistant", content="")
    yield from (delta(reasoning_content=piece) for piece in say.deltas(say.thinking))
    yield from (delta(content=piece) for piece in say.deltas(say.text))
    for index, call in enumerate(say.calls):
        start = {
            "index": index,
            "id": f"call_{reply.serial}_{index}" if call.id is None else call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": ""},
        }
        yield delta(tool_calls=[start])
        for piece in say.deltas(call.arguments_json):
            yield delta(tool_calls=[{"index": index, "function": {"arguments": piece}}])
    yield delta(finish=say.reason)
    if reply.body.get("stream_options", {}).get("include_usage"):
        counts = {
            "prompt_tokens": usage.input,
            "completion_tokens": usage.output,
            "total_tokens": usage.input + usage.output,
            "prompt_tokens_details": {
                "cached_tokens": usage.cached,
                "cache_write_tokens": usage.written,
            },
        }
        yield wire.data_event({**envelope, "choices": [], "usage": counts})
    yield b"data: [DONE]\n\n"
