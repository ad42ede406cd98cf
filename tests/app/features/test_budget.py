"""A limit on money."""

import pytest

from oven import LimitReached
from oven_app import ConfigError, SetModel, Slash, open_app
from tests.app.features.served import settings_for
from tests.helpers import write
from tests.servers import Call, ModelServer, Say, Usage

pytestmark = pytest.mark.usefixtures("project")

PRICES = {"test-model": {"input": 100, "output": 100}}
LOOK = [Call("glob", {"pattern": "*"})]
TEN_CENTS = Usage(1_000, 0)


def on(server, **settings):
    return settings_for(server, prices=PRICES) | settings


async def test_no_request_is_made_once_the_budget_is_spent():
    with ModelServer(lambda request: Say(calls=LOOK, usage=TEN_CENTS)) as server:
        async with open_app(**on(server, budget="0.25")) as app:
            result = await app.prompt("go")
            for command in (Slash("new"), Slash("reload")):
                await app.send(command)
                assert (await app.prompt("go")).limit_reached
            assert "$0.3000 of $0.2500" in (await app.send(Slash("cost"))).text
    assert (result.status, result.limit_reached, len(server.requests)) == ("failed", True, 3)


async def test_a_subagent_spends_from_the_same_budget():
    def helper(api):
        api.add_slash_command(
            "child", "", lambda _: api.new_agent("child").run("go"), exclusive=True
        )

    with ModelServer(lambda request: Say(calls=LOOK, usage=TEN_CENTS)) as server:
        async with open_app(**on(server, budget=0.15), extensions=[helper]) as app:
            with pytest.raises(LimitReached):
                await app.send(Slash("child"))
            assert (await app.prompt("go")).limit_reached
    assert len(server.requests) == 2


async def test_a_summary_that_uses_up_the_budget_stops_the_request_it_was_for():
    script = [Say(calls=LOOK, usage=Usage(9_000, 0)), Say("summary", usage=TEN_CENTS)]
    with ModelServer(script) as server:
        async with open_app(**on(server, budget=0.95, context_window=11_000)) as app:
            assert (await app.prompt("go")).limit_reached
    assert len(server.requests) == 2 and "Summarise" in server.requests[1].user_texts[-1]


async def test_a_budget_without_a_price_is_refused_at_the_start():
    with ModelServer() as server, pytest.raises(ConfigError, match="test-model has no known price"):
        async with open_app(**on(server, budget=1, prices=None)):
            pass
    assert server.requests == []


async def test_a_switch_to_a_model_without_a_price_spends_nothing(home):
    write(home / ".oven/config.toml", "budget = 1")
    with ModelServer(["ok"]) as server:
        async with open_app(**on(server)) as app:
            await app.send(SetModel("unpriced"))
            assert "unpriced has no known price" in (await app.prompt("go")).error
            await app.send(SetModel("test-model"))
            assert (await app.prompt("go")).text == "ok"


@pytest.mark.parametrize("calls", [LOOK, []])
async def test_a_reply_without_usage_fails_the_run(calls):
    with ModelServer([Say("text", calls, usage=Usage(0, 0))]) as server:
        async with open_app(**on(server, budget=1)) as app:
            result = await app.prompt("go")
    assert (result.status, len(server.requests)) == ("failed", 1)
    assert "without token counts" in result.error


@pytest.mark.parametrize("budget", ["0", "-1", "nan", "lots"])
async def test_a_budget_must_be_an_amount(budget):
    with pytest.raises(ConfigError, match="`budget` must be"):
        async with open_app(budget=budget):
            pass
