"""The kernel alone, with no app around it."""

import enum
from typing import Annotated, Literal

import pytest
import trio
from attrs import frozen
from hypothesis import given
from hypothesis import strategies as st

from oven import (
    Agent,
    Answer,
    AssistantMessage,
    Capability,
    Gate,
    History,
    LimitReached,
    Mode,
    ToolCall,
    ToolResult,
    UserMessage,
    tool,
)
from oven.history import INTERRUPTED
from oven.host import LocalHost
from oven.messages import Stop, Text
from oven.testing import ScriptedProvider, call
from tests.helpers import results


@tool(Capability.READ)
def add(a: int, b: int = 1) -> int:
    """Add two numbers."""
    return a + b


def agent_for(script, tools=(add,), **fields):
    provider = ScriptedProvider(script)
    return Agent(provider=provider, host=LocalHost(), workspace="/", tools=tools, **fields)


async def result_of(the_call, **fields):
    agent = agent_for([the_call, "done"], **fields)
    await agent.run("go")
    return results(agent.provider.requests[1])[0]


async def test_run_is_a_loop_over_step():
    script = [call("add", a=1, b=2), [call("add", a=3), call("add", a=4)], "done"]
    running, stepping = agent_for(script), agent_for(script)

    answer = await running.run("go")
    stepping.history.append(UserMessage.of("go"))
    while (await stepping.step()).calls:
        pass

    assert answer.text == "done"
    assert [result.text for result in results(running.provider.requests[-1])] == ["3", "4", "5"]
    assert running.history.messages == stepping.history.messages


async def test_calls_of_one_reply_run_at_the_same_time(autojump_clock):
    @tool(Capability.READ)
    async def wait(seconds: float) -> float:
        await trio.sleep(seconds)
        return seconds

    agent = agent_for([[call("wait", seconds=s) for s in (3, 1, 2)], "done"], tools=[wait])
    await agent.run("go")

    assert trio.current_time() == 3
    assert [result.text for result in results(agent.provider.requests[1])] == ["3.0", "1.0", "2.0"]


@pytest.mark.parametrize(
    ("bad_call", "advice"),
    [
        (call("sum", a=1), "There is no tool named 'sum'. Use one of: add."),
        (call("add"), "`a` is missing. Call add(a, b?) again."),
        (call("add", a="many"), "`a` must be a whole number, not 'many'. Call add(a, b?) again."),
        (call("add", a=True), "`a` must be a whole number, not True. Call add(a, b?) again."),
        (call("add", a=1, c=2), "`c` is not known; use a, b. Call add(a, b?) again."),
        (ToolCall("1", "add", {"a": 1}, problem="Cut short."), "Cut short."),
    ],
)
async def test_a_bad_call_tells_the_model_what_to_try(bad_call, advice):
    result = await result_of(bad_call)
    assert (result.text, result.is_error) == (advice, True)


async def test_unambiguous_spellings_of_arguments_are_accepted():
    assert (await result_of(call("add", a="2", b=None))).text == "3"


def test_the_schema_comes_from_the_types():
    class Colour(enum.Enum):
        RED = "red"

    @frozen
    class Item:
        name: str
        size: Literal["s", "m"] = "s"

    def order(items: list[Item], colour: Colour, note: Annotated[str | None, "why"] = None):
        """Place
        an order."""

    made = tool()(order)
    item = {"name": {"type": "string"}, "size": {"type": "string", "enum": ["s", "m"]}}
    assert made.spec.description == "Place an order."
    assert made.spec.parameters == {
        "type": "object",
        "properties": {
            "items": {
                "type": "array",
                "items": {"type": "object", "properties": item, "required": ["name"]},
            },
            "colour": {"type": "string", "enum": ["red"]},
            "note": {"type": "string", "description": "why"},
        },
        "required": ["items", "colour"],
    }
    assert made.parse({"items": [{"name": "a"}], "colour": "RED"}) == {
        "items": [Item("a")],
        "colour": Colour.RED,
    }


@pytest.mark.parametrize(
    ("mode", "outcomes"),
    [
        (Mode.ASK, ["runs", "denied", "asks", "asks"]),
        (Mode.PLAN, ["runs", "denied", "asks", "asks"]),
        (Mode.AGENT, ["runs", "runs", "asks", "asks"]),
        (Mode.AUTO, ["runs", "runs", "runs", "runs"]),
    ],
)
async def test_what_each_mode_does_with_each_capability(mode, outcomes):
    def act() -> str:
        return "runs"

    async def refuse(request):
        return Answer(allow=False, text="asks")

    seen = []
    for capability in Capability:
        tools = [tool(capability)(act)]
        result = await result_of(call("act"), tools=tools, gate=Gate(mode), ask=refuse)
        seen.append("denied" if "read-only" in result.text else result.text.split()[-1])
    assert seen == outcomes


async def test_a_reply_cut_at_the_output_limit_is_not_a_success():
    agent = agent_for([AssistantMessage((Text("half an ans"),), Stop.LENGTH)] * 4)
    with pytest.raises(LimitReached, match="cut off"):
        await agent.run("go")


async def test_a_huge_result_keeps_its_head_and_tail():
    def flood() -> str:
        return "head" + "x" * 1_000_000 + "tail"

    text = (await result_of(call("flood"), tools=[tool()(flood)])).text
    assert (text[:4], text[-4:]) == ("head", "tail")
    assert len(text) < 41_000
    assert "960,008 characters left out" in text


@given(st.lists(st.booleans(), min_size=9, max_size=9))
def test_a_history_with_any_lines_missing_is_still_paired(kept):
    calls = [ToolCall(name, "add") for name in "abcd"]
    whole = [
        UserMessage.of("go"),
        AssistantMessage(tuple(calls[:3])),
        *(ToolResult("ok", call_id=name) for name in "abc"),
        AssistantMessage((calls[3],)),
        ToolResult("ok", call_id="d"),
        AssistantMessage((Text("done"),)),
        UserMessage.of("more"),
    ]
    survivors = [message for message, keep in zip(whole, kept, strict=True) if keep]

    expected = []
    for message in survivors:
        if not isinstance(message, ToolResult):
            expected.append(message.text)
            for asked in getattr(message, "calls", []):
                answered = ToolResult("ok", call_id=asked.id) in survivors
                expected.append("ok" if answered else INTERRUPTED)
    assert [message.text for message in History(survivors).paired()] == expected
