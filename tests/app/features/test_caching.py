"""What a pause costs: the one-hour cache, and old results that are set aside."""

import re
import time

import pytest

from oven import ToolResult
from oven.messages import Image
from oven.testing import ScriptedProvider, call
from oven_app import GetHistory, HistoryChanged, Redo, Undo, open_app, tool
from tests.app.features.served import settings_for
from tests.helpers import results, write
from tests.servers import Call, ModelServer, Refuse, Say, Usage

pytestmark = pytest.mark.usefixtures("project")

MODEL = "claude-sonnet-5-6"
RATES = {"input": 2, "output": 10, "cache_read": 0.1, "cache_write": 2.5}
SHORT, LONG = {b'{"type":"ephemeral"}'}, {b'{"type":"ephemeral","ttl":"1h"}'}


@pytest.fixture
def pause(monkeypatch):
    def for_minutes(minutes):
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + minutes * 60)

    return for_minutes


def claude_at(server, rates=RATES, **changes):
    return settings_for(server, "anthropic", model=MODEL, prices={MODEL: rates}, **changes)


def markers(request):
    return set(re.findall(rb'"cache_control":(\{.*?\})', request.raw))


@pytest.mark.parametrize(
    ("turns", "options", "expected"),
    [
        ([(0, 10), (4, 11), (4, 12)], {}, [SHORT, SHORT, SHORT]),
        ([(0, 10), (10, 11), (1, 12)], {}, [SHORT, LONG, LONG]),
        ([(0, 10), (90, 11), (90, 12)], {}, [SHORT, SHORT, SHORT]),
        ([(0, 10), (10, 50), (1, 51), (10, 52)], {}, [SHORT, LONG, SHORT, LONG]),
        ([(0, 10), (10, 11)], {"rates": RATES | {"cache_write_1h": 9}}, [SHORT, SHORT]),
        ([(0, 10), (10, 11)], {"long_cache": False}, [SHORT, SHORT]),
        ([(0, 10)], {"long_cache": True}, [LONG]),
    ],
)
async def test_the_hour_is_asked_for_where_it_is_cheaper(pause, turns, options, expected):
    with ModelServer([Say("ok", usage=Usage(size * 1_000, 1)) for _, size in turns]) as server:
        async with open_app(**claude_at(server, **options)) as app:
            for minutes, _ in turns:
                pause(minutes)
                await app.prompt("hello")
    assert [markers(request) for request in server.requests] == expected


async def test_pauses_count_after_a_resume_and_not_for_subagents(pause):
    script = [
        "one",
        Say(calls=[Call("task", {"description": "look", "prompt": "look"})]),
        "seen",
        "two",
    ]
    with ModelServer(script) as server:
        async with open_app(**claude_at(server)) as app:
            await app.prompt("hello")
        pause(10)
        async with open_app(**claude_at(server), continue_latest=True) as app:
            assert (await app.prompt("more")).text == "two"
    assert [markers(request) for request in server.requests] == [SHORT, LONG, SHORT, LONG]


@pytest.mark.parametrize(("rates", "price"), [(RATES, 4), (RATES | {"cache_write_1h": 3}, 3)])
async def test_writes_for_an_hour_have_their_own_price(rates, price):
    usage = Usage(10_000, 0, written=10_000, written_for_an_hour=6_000)
    with ModelServer([Say("ok", usage=usage)]) as server:
        async with open_app(**claude_at(server, rates)) as app:
            spent = (await app.prompt("hello")).usage
    assert spent.cost == pytest.approx((4_000 * 2.5 + 6_000 * price) / 1e6)


async def test_a_server_without_the_hour_still_caches():
    refusal = Refuse(400, "system.0.cache_control.ttl: Extra inputs are not permitted")
    with ModelServer([refusal, "ok"]) as server:
        async with open_app(**claude_at(server), long_cache=True) as app:
            assert (await app.prompt("hello")).text == "ok"
    assert [markers(request) for request in server.requests] == [LONG, SHORT]


def reading(project, files=16):
    """Steps that read this many files of about 1,500 tokens each."""
    for number in range(files):
        write(project / f"{number}.txt", f"the {number}th text goes on and on\n" * 200)
    return [("file_read", {"path": f"{number}.txt"}) for number in range(files)]


def set_aside(request):
    return re.findall(r'set aside\. recall\(id=\\"(m\d+)', request.raw.decode())


async def test_old_results_give_way_to_ids_through_undo_and_resume(project, pause):
    def recall_the_first(request):
        return Say(thinking="I need it", calls=[Call("recall", {"id": set_aside(request)[0]})])

    steps = [Say(thinking="on", calls=[Call(*step)]) for step in reading(project)]
    script = iter([*steps, "read", "soon", recall_the_first, "late", "resumed"])
    answer = lambda request: line(request) if callable(line := next(script)) else line  # noqa: E731
    with ModelServer(answer) as server:
        async with open_app(**claude_at(server)) as app:
            await app.prompt("read")
            pause(4)
            await app.prompt("soon")
            assert not set_aside(server.requests[-1])
            before, changes = app.state.context_tokens, app.subscribe(HistoryChanged)
            pause(6)
            await app.prompt("late")
            assert (await anext(changes)).cause == "set aside"
            assert app.state.context_tokens < before - 5_000
            assert "the 0th text" in (await app.send(GetHistory()))[-2].text
            for command in (Undo(), Undo(), Redo()):
                await app.send(command)
        async with open_app(**claude_at(server), continue_latest=True) as app:
            assert (await app.prompt("again")).text == "resumed"
    late, recalled, resumed = server.requests[-3:]
    assert len(set_aside(late)) == 6 and set_aside(resumed) == set_aside(late)
    assert b"the 5th text" not in late.raw and b"the 6th text" in late.raw
    assert b"I need it" in recalled.raw and server.refusals == []


@pytest.mark.parametrize(
    ("model", "minutes", "files", "options", "expected"),
    [
        ("gpt", 120, 16, {}, 0),
        ("gpt", 1_500, 16, {}, 6),
        ("claude", 30, 16, {"long_cache": True}, 0),
        ("claude", 61, 16, {"long_cache": True}, 6),
        ("claude", 61, 11, {}, 0),
        ("claude", 61, 16, {"set_aside_results": False}, 0),
        ("claude", 61, 16, {"disabled": ["recall"]}, 0),
    ],
)
async def test_results_stay_unless_the_cache_is_gone_and_much_is_saved(
    project, pause, model, minutes, files, options, expected
):
    steps = [call(name, **arguments) for name, arguments in reading(project, files)]
    provider = ScriptedProvider([steps, "read", "ok"], model=model)
    async with open_app(provider=provider, **options) as app:
        await app.prompt("read")
        pause(minutes)
        await app.prompt("more")
    assert sum("set aside" in each.text for each in results(provider.requests[-1])) == expected


async def test_what_was_set_aside_can_be_found_but_not_overwritten_unread(project, pause):
    image = Image("image/png", "aGk=")

    @tool("read")
    async def screenshot() -> ToolResult:
        return ToolResult("the screen", images=(image,))

    def look_again(request):
        return [
            call("recall", id=re.search(r"m\d+", results(request)[0].text)[0]),
            call("recall", query="the 0th text"),
            call("file_write", path="0.txt", content="from memory"),
        ]

    steps = [call("screenshot"), *(call(name, **given) for name, given in reading(project))]
    provider = ScriptedProvider([steps, "read", look_again, "ok"], model="claude")
    async with open_app(provider=provider, tools=[screenshot]) as app:
        await app.prompt("read")
        pause(10)
        await app.prompt("more")
    stand_in, *_, shown, found, written = results(provider.requests[-1])
    assert (stand_in.images, shown.images) == ((), (image,))
    assert "the 0th text goes on" in found.text and "have not read it" in written.text
