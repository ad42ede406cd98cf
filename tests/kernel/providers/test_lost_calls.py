"""Servers that lose a call, or send it twice."""

import orjson
import pytest

from tests.kernel.providers.talk import LS, chat, sse
from tests.kernel.providers.test_replies import A, B, fragment
from tests.servers import Call, Say

PROMISE = "I will run the tests now."
TEXT = {"type": "response.output_text.delta", "output_index": 0, "delta": PROMISE}


def completed(*items):
    return {"type": "response.completed", "response": {"output": items}}


def item(call_id, arguments=A):
    return {"type": "function_call", "call_id": call_id, "name": "bash", "arguments": arguments}


def done(index, the_item):
    return {"type": "response.output_item.done", "output_index": index, "item": the_item}


def tool_uses(*blocks):
    starts = [
        {"type": "content_block_start", "index": index, "content_block": block}
        for index, block in enumerate(blocks)
    ]
    stops = [{"type": "content_block_stop", "index": index} for index in range(len(blocks))]
    end = {"type": "message_delta", "delta": {"stop_reason": "tool_use"}}
    return sse(*starts, *stops, end, {"type": "message_stop"})


def use(call_id, arguments=A):
    return {"type": "tool_use", "id": call_id, "name": "bash", "input": orjson.loads(arguments)}


MALFORMED = "function_call_filter: MALFORMED_FUNCTION_CALL"


@pytest.mark.parametrize(
    ("api", "reply"),
    [
        ("openai-chat", chat({"content": PROMISE}, finish="tool_calls")),
        ("openai-chat", chat({"content": PROMISE}, finish=MALFORMED)),
        ("openai-chat", chat(fragment("bash", A, id="x"), finish=MALFORMED)),
        ("openai-responses", sse(TEXT, completed({"type": "local_shell_call", "call_id": "x"}))),
        ("anthropic", tool_uses({"type": "text", "text": PROMISE})),
    ],
)
async def test_a_dropped_call_is_retried_and_then_reported(start, api, reply):
    talk = start([reply, LS, reply, reply, reply], api)
    assert (await talk.step()).calls[0].arguments == {"command": "ls"}
    assert "a tool call that its server dropped" in str(await talk.failure())


PIECES = [fragment("bash", '{"a": ', id="x", index=0), fragment(None, "1}", index=0)]
OTHER = fragment("bash", B, id="x", index=1)


@pytest.mark.parametrize(
    ("api", "reply"),
    [
        ("openai-chat", chat(*PIECES, fragment("bash", A, id="x", index=0), OTHER)),
        ("openai-chat", chat(*PIECES, fragment(None, A, index=0), OTHER)),
        ("openai-chat", chat(*PIECES, OTHER, fragment("bash", A, id="x", index=2))),
        (
            "openai-responses",
            sse(done(0, item("x")), done(1, item("x")), done(2, item("y", B)), completed()),
        ),
        ("openai-responses", sse(TEXT, done(1, item("x")), completed(item("x"), item("y", B)))),
        ("openai-responses", sse(TEXT, completed(item("x"), item("y", B)))),
        (
            "openai-responses",
            sse(done(0, item("x")), done(1, item("y", B)), completed(item("p"), item("q", B))),
        ),
        ("anthropic", tool_uses(use("x"), use("x"), use("y", B))),
    ],
)
async def test_each_call_is_there_once(start, api, reply):
    calls = (await start([reply], api).step()).calls
    assert [call.arguments for call in calls] == [{"a": 1}, {"b": 2}]


async def test_the_same_call_under_two_ids_is_two_calls(start, api):
    assert (
        len((await start([Say(calls=[Call("bash", A), Call("bash", A)])], api).step()).calls) == 2
    )


async def test_a_long_number_is_not_rounded(start, api):
    reply = await start([Say(calls=[Call("bash", f'{{"n": {10**30 + 1}}}')])], api).step()
    assert reply.calls[0].arguments == {"n": 10**30 + 1}
