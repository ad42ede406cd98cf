"""What servers want beyond their format, and how their refusals teach it."""

import pytest

from oven.providers.presets import PRESETS
from tests.kernel.providers.talk import LS, chat, foreign_call, thinks
from tests.servers import Refuse


async def test_a_demand_for_reasoning_content_is_learnt(start):
    talk = start([thinks("kept"), LS, LS, "done"], server={"demand_reasoning_content": True})
    for _ in range(4):
        await talk.step()
    replies = [m for m in talk.sent.body["messages"] if m["role"] == "assistant"]
    assert [reply["reasoning_content"] for reply in replies] == ["kept", "", ""]
    assert len(talk.server.refusals) == 1


@pytest.mark.parametrize(
    ("api", "complaint", "gone"),
    [
        ("openai-chat", "property 'reasoning_content' is unsupported", b"reasoning_content"),
        ("openai-chat", "Extra inputs are not permitted: stream_options", b"stream_options"),
        (
            "openai-chat",
            "'max_tokens' is not supported. Use 'max_completion_tokens'",
            b"max_tokens",
        ),
        ("openai-chat", "Unrecognized request argument: reasoning_effort", b"reasoning_effort"),
        ("openai-chat", "Tool call id must be a-z, A-Z, 0-9, with a length of 9.", b'"call_'),
        ("anthropic", "cache_control: Extra inputs are not permitted", b"cache_control"),
        ("anthropic", "This model does not support thinking", b"budget_tokens"),
        ("openai-responses", "Verify your organization (reasoning.summary)", b'"summary":"auto"'),
        ("openai-responses", "Unknown parameter: prompt_cache_key", b"prompt_cache_key"),
    ],
)
async def test_what_a_server_refuses_is_not_sent_again(start, api, complaint, gone):
    script = [thinks("hm"), Refuse(400, complaint), LS, "done"]
    talk = start(script, api, effort="low", max_output=9000)
    for _ in range(3):
        await talk.step()
    assert [gone in sent.raw for sent in talk.server.requests[1:]] == [True, False, False]


async def test_a_gateway_may_refuse_the_version_and_the_usual_output_limit(start):
    script = [
        Refuse(400, "anthropic-version: invalid"),
        Refuse(400, "max_tokens: 16384 > 8192"),
        "ok",
    ]
    talk = start(script, "anthropic", quirks=PRESETS["anthropic"].quirks)
    await talk.step()
    assert (talk.sent.headers["anthropic-version"], talk.sent.body["max_tokens"]) == (
        "2023-06-01",
        8192,
    )


async def test_a_lesson_that_did_not_help_is_forgotten(start):
    refusal = Refuse(400, "bad stream_options")
    talk = start([refusal, refusal, "ok"])
    assert "bad stream_options" in str(await talk.failure())
    await talk.step()
    assert ["stream_options" in sent.body for sent in talk.server.requests] == [True, False, True]


async def test_a_template_that_refuses_a_note_after_a_result_gets_a_reply_between(start):
    talk = start([LS, Refuse(400, "Unexpected role 'user' after role 'tool'"), "done"])
    await talk.step()
    await talk.step("note")
    roles = [message["role"] for message in talk.sent.body["messages"]]
    assert roles[-3:] == ["tool", "assistant", "user"]


@pytest.mark.parametrize("vendor", ["google", "vertex"])
async def test_thought_signatures_return_in_place_and_foreign_calls_get_the_placeholder(
    start, vendor
):
    extra = {vendor: {"thought_signature": "c2ln"}}
    call = {"id": "a", "function": {"name": "bash", "arguments": "{}"}, "extra_content": extra}
    missing = Refuse(400, "Function call is missing a thought_signature")
    talk = start([chat({"tool_calls": [call]}), missing, "done"])
    await talk.step()
    await talk.step(*foreign_call("b"))
    own, foreign = (m["tool_calls"][0] for m in talk.sent.body["messages"] if "tool_calls" in m)
    assert own["extra_content"] == extra
    assert foreign["extra_content"]["google"] == {
        "thought_signature": "skip_thought_signature_validator"
    }


async def test_reasoning_details_return_as_whole_blocks(start):
    text = {"type": "reasoning.text", "index": 0}
    secret = {"type": "reasoning.encrypted", "data": "xyz", "id": "a"}
    pieces = [text | {"text": "a"}, text | {"text": "b"}, text | {"signature": "s"}, secret]
    talk = start([chat(*({"reasoning_details": [p]} for p in pieces), {"content": "Hi."}), "ok"])
    await talk.step()
    await talk.step("more")
    whole = text | {"text": "ab", "signature": "s"}
    assert talk.sent.body["messages"][2]["reasoning_details"] == [whole, secret]
