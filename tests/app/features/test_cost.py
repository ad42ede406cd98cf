"""Prices, the bill, and the cache that keeps it low."""

import errno
import re
import time
from datetime import UTC, datetime
from itertools import pairwise

import orjson
import pytest

from oven import AssistantMessage
from oven import Usage as Counted
from oven.messages import Text
from oven.providers.presets import PRESETS
from oven.testing import ScriptedProvider
from oven_app import (
    Cancel,
    Compact,
    ConfigError,
    Mode,
    Prompt,
    Row,
    SetMode,
    SetModel,
    Slash,
    TextDelta,
    TurnEnded,
    Undo,
    open_app,
)
from oven_app.models import catalog
from oven_app.models.catalog_query import describe
from oven_app.models.rates import money, rates_at
from oven_app.sessions.jsonl import JsonlLog
from tests.app.features.served import settings_for
from tests.helpers import until, write
from tests.servers import APIS, Call, ModelServer, Say, Stall, Usage

pytestmark = pytest.mark.usefixtures("project")

PRICES = {"test-model": {"input": 2, "output": 10, "cache_read": 0.1, "cache_write": 2.5}}


async def cost_text(app):
    return (await app.send(Slash("cost"))).text


@pytest.mark.parametrize("api", [api for api in APIS if api != "gemini"])  # it counts no writes
async def test_each_token_is_priced_once_at_its_own_rate(api):
    usage = Usage(input=10_000, output=500, cached=6_000, written=1_000)
    with ModelServer([Say("ok", usage=usage)]) as server:
        async with open_app(**settings_for(server, api), prices=PRICES) as app:
            result = await app.prompt("hello")
            text = await cost_text(app)
    assert result.usage.cost == pytest.approx((3_000 * 2 + 5_000 + 600 + 2_500) / 1e6)
    assert "$0.0141" in text and "10,000 in, 500 out" in text and "60% of input" in text


async def test_the_total_includes_subagents_and_summaries_and_survives_resume():
    def helper(api):
        async def run(_):
            await api.new_agent("child").run("help")

        api.add_slash_command("child", "", run, exclusive=True)
        api.add_to_report("cost", lambda: [Row("a row from elsewhere")])

    with ModelServer(lambda request: Say("ok", usage=Usage(5_000, 0))) as server:
        async with open_app(**settings_for(server), prices=PRICES, extensions=[helper]) as app:
            await app.prompt("hello")
            await app.send(Slash("child"))
            await app.send(Compact())
            assert "a row from elsewhere" in await cost_text(app)
        async with open_app(**settings_for(server), continue_latest=True) as app:
            assert app.state.usage.cost == pytest.approx(0.03)


@pytest.mark.parametrize(
    ("prices", "usage", "why"),
    [({}, None, "no known price"), (PRICES, Usage(0, 0), "no token counts")],
)
async def test_what_cannot_be_priced_is_unknown_and_not_zero(home, prices, usage, why):
    with ModelServer([Say("ok", usage=usage)]) as server:
        async with open_app(**settings_for(server), prices=prices) as app:
            assert (await app.prompt("hello")).usage.cost is None
            text = await cost_text(app)
    assert "Cost: unknown" in text and why in text and "$" not in text
    assert not any("listing" in each.read_text() for each in home.glob(".oven/cache/*/*.json"))


async def test_a_cost_that_the_provider_states_is_kept():
    reply = AssistantMessage((Text("ok"),), usage=Counted(1_000, cost=0.5))
    async with open_app(
        provider=ScriptedProvider([reply], model="test-model"), prices=PRICES
    ) as app:
        assert (await app.prompt("hello")).usage.cost == 0.5


async def test_the_catalog_gives_tiers_and_window_and_is_run_only_once(project, monkeypatch):
    write(project / "genai_prices.py", "raise SystemExit('the project was imported')")
    script = [Say("ok", usage=Usage(size, 1_000)) for size in (100_000, 100_001, 10_000)]
    with ModelServer(script) as server:
        settings = {
            "providers": {"gw": {"base_url": f"{server.url}/v1", "catalog": "anthropic"}},
            "model": "gw/claude-haiku-5-5",
            "compact_at_tokens": 10**6,
        }
        async with open_app(**settings) as app:
            below, above = [(await app.prompt("hello")).usage.cost for _ in range(2)]
            assert (await until(app, lambda state: state.context_window)).context_window == 1e6
        assert (below, above) == pytest.approx((0.0105, 0.0525005))
        monkeypatch.setattr(catalog.sys, "executable", "/no/second/child")
        async with open_app(**settings) as app:
            assert (await app.prompt("hello")).usage.cost == pytest.approx(0.0015)


def test_every_default_model_has_a_price_and_times_of_day_agree_with_the_library():
    from genai_prices import Usage as Tokens
    from genai_prices import calc_price

    resold = describe("gpt-6.2-sol", "vertex", "https://aiplatform.googleapis.com/v1")
    assert (resold["window"], rates_at(resold["periods"], time.time())) == (1_050_000, None)
    for preset in PRESETS.values():
        if preset.default_model and not preset.is_plan:
            listing = describe(preset.default_model, preset.name, preset.base_url)
            assert listing and rates_at(listing["periods"], time.time()), preset.name
    periods = describe("deepseek-flash", "deepseek", "")["periods"]
    for hour in range(24):
        when = datetime(2027, 1, 4, hour, tzinfo=UTC)
        theirs = calc_price(
            Tokens(input_tokens=10**6),
            "deepseek-flash",
            provider_id="deepseek",
            genai_request_timestamp=when,
        )
        assert rates_at(periods, when.timestamp())["input"] == [(0, float(theirs.total_price))]
    assert describe("no-such-model", "", "https://gateway.example") is None


@pytest.mark.parametrize("table", [{"input": 1}, {"input": -1, "output": 1}, {"in": 1}])
async def test_a_wrong_price_is_refused(table):
    with pytest.raises(ConfigError, match=r"In the options: `prices\.m\."):
        async with open_app(prices={"m": table}):
            pass


def test_a_tiny_amount_does_not_look_like_nothing():
    assert [money(usd) for usd in (0, 0.00001, 1234.5)] == ["$0.00", "under $0.0001", "$1,234.50"]


async def test_each_cache_break_is_named_after_its_event_even_across_resume():
    with ModelServer(lambda request: "ok") as server:
        async with open_app(**settings_for(server)) as app:
            await app.send(SetMode(Mode.ASK))
            await app.prompt("one")
            await app.prompt("two")
            assert "Cache breaks: none" in await cost_text(app)
            for change in (SetMode(Mode.AGENT), SetModel("b"), Slash("effort", "low"), Compact()):
                await app.send(change)
                await app.prompt("more")
            await app.send(Undo())
        async with open_app(**settings_for(server, model=None), continue_latest=True) as app:
            await app.prompt("again")
            text = await cost_text(app)
    assert re.findall(r"\d\d:\d\d  (.*) \(", text) == [
        "tools changed",
        "model changed from test-model to b",
        "effort changed",
        "compaction",
        "undo",
    ]


async def test_a_miss_without_an_event_is_put_down_to_the_provider():
    script = [Say("ok", usage=Usage(9_000, 1, cached)) for cached in (8_000, 8_500, 0)]
    with ModelServer(script) as server:
        async with open_app(**settings_for(server)) as app:
            for _ in script:
                await app.prompt("hello")
            text = await cost_text(app)
    assert "Cache breaks: 1" in text and "expired or missed (9,000 of 9,000" in text


@pytest.mark.parametrize("api", APIS)
async def test_each_request_extends_the_last_across_edits_resume_and_midnight(
    api, project, monkeypatch
):
    def script(request):
        if len(server.requests) % 2 == 0:
            return Say("done", thinking="that worked")
        edit = Call("file_write", {"path": "AGENTS.md", "content": f"rule {len(server.requests)}"})
        return Say(thinking="let me write", calls=[edit])

    def unmarked(request):
        """The bytes up to the end of the history, and those after it, less the cache markers."""
        raw = re.sub(rb',"cache_control":\{[^}]*\}', b"", request.raw)
        body = orjson.loads(raw)
        history = orjson.dumps(body.pop(request.format.HISTORY))
        assert history in raw
        return history.removesuffix(b"]"), orjson.dumps(body)

    real_strftime = time.strftime
    with ModelServer(script) as server:
        async with open_app(**settings_for(server, api), effort="high") as app:
            await app.prompt("one")
            tomorrow = time.localtime(time.time() + 86_400)
            monkeypatch.setattr(time, "strftime", lambda form, at=tomorrow: real_strftime(form, at))
            await app.prompt("two")
        async with open_app(**settings_for(server, api, model=None), continue_latest=True) as app:
            await app.prompt("three")
            assert "Cache breaks: none" in await cost_text(app)
    assert (len(server.requests), server.refusals) == (6, [])
    assert real_strftime("%Y-%m-%d", tomorrow) in "".join(server.requests[-1].user_texts)
    for (before, rest_before), (after, rest) in pairwise(map(unmarked, server.requests)):
        assert after.startswith(before) and rest == rest_before


@pytest.mark.parametrize("api", APIS)
async def test_an_attempt_that_is_thrown_away_is_still_paid_for(api, monkeypatch):
    monkeypatch.setattr("oven.providers.client.FIRST_BACKOFF", 0.0001)
    script = [Say(text, usage=Usage(input=500_000)) for text in ("", "ok")]
    with ModelServer(script) as server:
        settings = settings_for(server, api, context_window=10**7, budget=1.5)
        async with open_app(**settings, prices=PRICES) as app:
            assert (await app.prompt("hello")).usage.cost == 2
            assert (await app.prompt("more")).limit_reached
        async with open_app(**settings_for(server, api), continue_latest=True) as app:
            assert app.state.usage.cost == 2


async def test_a_cancelled_reply_counts_as_far_as_the_server_had_reported():
    stall = Stall(Say("word " * 50, usage=Usage(input=500_000)), after=4)
    with ModelServer([stall]) as server:
        async with open_app(**settings_for(server, "anthropic"), prices=PRICES) as app:
            events = app.subscribe(TextDelta, TurnEnded)
            await app.send(Prompt("hello"))
            await anext(events)
            await app.send(Cancel())
            ended = await anext(event async for event in events if isinstance(event, TurnEnded))
    assert ended.result.usage.input == app.state.usage.input == 500_000


@pytest.mark.parametrize("api", ["openai-chat", "openai-responses"])
async def test_a_cancelled_reply_without_counts_is_estimated_from_the_one_before(api):
    stall = Stall(Say("word " * 400, delta_size=2000), after=-3 if api == "openai-chat" else -4)
    with ModelServer([Say("hi", usage=Usage(90_000, 1, cached=80_000)), stall]) as server:
        async with open_app(**settings_for(server, api), prices=PRICES) as app:
            assert not (await app.prompt("hello")).usage.estimated
            events = app.subscribe(TextDelta, TurnEnded)
            await app.send(Prompt("more"))
            await anext(events)
            await app.send(Cancel())
            ended = await anext(event async for event in events if isinstance(event, TurnEnded))
            assert "estimated" in (await app.send(Slash("cost"))).text
    usage = ended.result.usage
    assert (usage.estimated, usage.cache_read, usage.output) == (True, 90_000, 500)
    assert 0 < usage.input < 200 and usage.cost > 0


async def test_a_full_disk_is_not_blamed_on_the_count_of_cache_breaks(monkeypatch):
    def append_unless_a_break(log, lines, append=JsonlLog.append):
        if b'"cache_breaks"' in lines:
            raise OSError(errno.ENOSPC, "No space left on device")
        append(log, lines)

    monkeypatch.setattr(JsonlLog, "append", append_unless_a_break)
    async with open_app(provider=ScriptedProvider(["one", "two"])) as app:
        await app.prompt("first")
        await app.send(SetMode(Mode.ASK))
        assert (await app.prompt("second")).text == "two"
    assert not app.state.warnings
