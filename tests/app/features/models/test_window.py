"""The context window: from the settings, the server, the catalog, or assumed."""

import orjson
import pytest
import trio

from oven_app import SetModel, Slash, open_app
from oven_app.models.sites import Site
from tests.helpers import eventually, until
from tests.servers import APIS, ModelServer, Say, Usage
from tests.servers.loopback import whole_response


def serving(documents):
    """A server that has these documents, once a request has made it load its model."""

    class Server(ModelServer):
        def respond(self, request, connection):
            if request.path in documents and self.requests:
                connection.send(whole_response(200, orjson.dumps(documents[request.path])))
            else:
                super().respond(request, connection)

    return Server


async def window_after_a_turn(app):
    await app.prompt("hello")
    return (await until(app, lambda state: state.context_window)).context_window


@pytest.mark.parametrize("api", APIS)
async def test_a_local_server_is_asked_before_its_model_is_loaded_and_after(serve, env, api):
    server = serve(window=50_000)
    env(**server.env(api))
    async with open_app() as app:
        assert app.state.context_window == 0
        assert await window_after_a_turn(app) == 50_000
        await app.prompt("again")
    early, late = [each for each in server.lookups if each.path == "/v1/models"]
    assert early.received_at < server.requests[0].received_at < late.received_at


async def test_a_resumed_session_shows_the_window_that_a_local_server_had(serve, env, home):
    env(**serve(window=50_000).env())
    async with open_app() as app:
        await window_after_a_turn(app)
        await trio.to_thread.run_sync(eventually, lambda: any(home.glob(".oven/cache/*/*.json")))
    async with open_app(continue_latest=True) as app:
        assert app.state.context_window == 50_000 and app.state.context_tokens


async def test_the_setting_comes_first(serve, env):
    server = serve(window=50_000)
    env(**server.env(), OVEN_CONTEXT_WINDOW="20000")
    async with open_app() as app:
        assert await window_after_a_turn(app) == 20_000
    assert "/v1/models" not in [each.path for each in server.lookups]


@pytest.mark.parametrize(
    "documents",
    [
        {"/api/ps": {"models": [{"name": "test-model:latest", "context_length": 4096}]}},
        {
            "/v1/models": {
                "data": [{"id": "some.gguf", "meta": {"n_ctx": 4096, "n_ctx_train": 8192}}]
            }
        },
        {"/api/v0/models": {"data": [{"id": "test-model", "loaded_context_length": 4096}]}},
    ],
    ids=["ollama", "llama.cpp", "LM Studio"],
)
async def test_a_local_servers_small_loaded_window_is_found_and_named(serve, env, documents):
    env(**serve(kind=serving(documents)).env())
    async with open_app() as app:
        assert await window_after_a_turn(app) == 4096
        await app.prompt("again")
        assert any("only 4,096 tokens" in warning for warning in app.state.warnings)


@pytest.mark.parametrize("listing", [[], {"data": None}, {"data": [1, {"max_model_len": "big"}]}])
async def test_an_assumed_window_is_stated(serve, env, listing):
    env(**serve(kind=serving({"/v1/models": listing})).env())
    async with open_app() as app:
        assert await window_after_a_turn(app) == 128_000
        assert "128,000 tokens, assumed" in (await app.send(Slash("doctor"))).text
        assert app.state.warnings == ()
        await app.prompt("word " * 40_000)
        assert ["128,000 tokens are assumed" in each for each in app.state.warnings] == [True]


async def test_a_server_that_drops_part_of_the_prompt_is_noticed(serve, env):
    env(**serve(lambda request: Say("ok", usage=Usage(min(len(request.raw) // 4, 4096), 1))).env())
    async with open_app() as app:
        await app.prompt("hello")
        assert app.state.warnings == ()
        await app.prompt("word " * 12_000)
        assert ["far fewer tokens" in warning for warning in app.state.warnings] == [True]


async def test_the_window_follows_the_model_and_a_hosted_one_is_remembered(
    serve, env, monkeypatch, home
):
    def is_cached():
        return any("50000" in path.read_text() for path in home.glob(".oven/cache/*/*.json"))

    monkeypatch.setattr(Site, "is_local", False)
    env(**serve(window=50_000).env())
    async with open_app(prices={"test-model": {"input": 1, "output": 1}}) as app:
        await window_after_a_turn(app)
        await trio.to_thread.run_sync(eventually, is_cached)
        await app.send(SetModel("other"))
        assert app.state.context_window == 0
    async with open_app() as app:
        assert app.state.context_window == 50_000


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr("oven_app.models.connection.WINDOW_PATIENCE", 60)


@pytest.mark.usefixtures("patient")
async def test_a_run_of_one_short_turn_still_compacts(serve, env, home):
    script = [Say("ok", usage=Usage(input=9_000)), "the summary"]
    env(**serve(script, window=10_000).env())
    async with open_app() as app:
        await app.prompt("hello")
    assert len(list(home.rglob("*.jsonl"))) == 2


@pytest.mark.usefixtures("patient")
async def test_a_first_prompt_too_long_for_a_local_server_is_not_sent(serve, env):
    server = serve(window=10_000)
    env(**server.env())
    async with open_app() as app:
        assert "too much for a window of 10,000" in (await app.prompt("word " * 20_000)).error
    assert server.requests == []
