"""From no model to one that has answered."""

import stat

import pytest

from oven_app import CommandError, ConfigError, Slash, open_app
from tests.servers import Refuse

KEY = "sk-typed-0123456789"
LOCAL_PRESETS = ("ollama", "llamacpp", "vllm", "lmstudio")


class Person:
    """Answers with the choice that begins with the next of their words, or types the words."""

    def __init__(self, *words):
        self._words = iter(words)
        self.questions = []

    def __call__(self, question):
        self.questions.append(question)
        if (word := next(self._words)) is None:
            return False
        return next((choice for choice in question.choices if choice.startswith(word)), word)


def wanting_a_key(request):
    return "OK" if KEY in request.headers.get("authorization", "") else Refuse(401, "bad key")


async def set_up(person):
    async with open_app(on_request=person) as app:
        return (await app.send(Slash("setup"))).text, app.state.model


async def test_a_typed_key_is_checked_kept_private_and_used_from_then_on(serve, home):
    server = serve(wanting_a_key)
    person = Person("A server at another", f"{server.url}/v1", "openai-chat", "test", f" {KEY}\n")
    text, model = await set_up(person)
    assert "is now the default" in text and model == "local/test-model"
    assert [question.secret for question in person.questions] == [False] * 4 + [True]

    async with open_app() as app:
        assert (await app.prompt("hello")).text == "OK"
    files = [path for path in (home / ".oven").rglob("*") if path.is_file()]
    (holder,) = [path for path in files if KEY.encode() in path.read_bytes()]
    assert (holder.name, stat.S_IMODE(holder.stat().st_mode)) == ("credentials.toml", 0o600)


async def test_a_stored_key_goes_only_to_the_address_it_was_checked_at(serve, env):
    first, second = serve(wanting_a_key), serve()
    env(OPENAI_BASE_URL=f"{first.url}/v1")
    await set_up(Person("openai", KEY))
    env(OPENAI_BASE_URL=f"{second.url}/v1")
    async with open_app() as app:
        await app.prompt("hello")
    assert "authorization" not in second.requests[0].headers


async def test_a_key_in_the_environment_is_offered_and_not_copied(vendors, env, home):
    env(ANTHROPIC_API_KEY="sk-ant-0123456789", OPENAI_API_KEY=KEY)
    person = Person("openai (key from OPENAI_API_KEY)")
    assert (await set_up(person))[1] == "openai/gpt-6.2-sol"
    assert len(vendors[1].requests) == 1
    assert not (home / ".oven/credentials.toml").exists()
    async with open_app() as app:
        assert app.state.model == "openai/gpt-6.2-sol"


async def test_local_servers_are_searched_for_models(serve, configure):
    server = serve()
    paths = {name: "/v1" if name == "vllm" else "/nothing" for name in LOCAL_PRESETS}
    configure("".join(f'providers.{n}.base_url = "{server.url}{paths[n]}"\n' for n in paths))
    person = Person("A server on this machine", "vllm")
    assert (await set_up(person))[1] == "vllm/test-model"
    assert person.questions[1].choices == ("vllm/test-model",)


async def test_a_local_server_that_is_not_found_is_asked_for(serve, configure):
    server = serve()
    configure("".join(f'providers.{n}.base_url = "{server.url}/nothing"\n' for n in LOCAL_PRESETS))
    person = Person("A server on this machine", f"{server.url}/v1", "openai-chat", "test")
    assert (await set_up(person))[1] == "local/test-model"
    assert "No server has a model at" in person.questions[1].body


@pytest.mark.parametrize(
    ("key", "problem"), [("sk-wrong-0123456789", "denied access"), ("a\nb", "line break")]
)
async def test_a_key_that_does_not_work_is_not_saved(serve, env, home, key, problem):
    env(OPENAI_BASE_URL=f"{serve(wanting_a_key).url}/v1")
    with pytest.raises(CommandError, match=problem):
        await set_up(Person("openai", key))
    assert not list(home.glob(".oven/*.toml"))


async def test_a_vendor_without_a_key_asks_for_one_and_declining_changes_nothing(home):
    person = Person("groq", None)
    assert await set_up(person) == ("Nothing was changed. /setup starts again.", "")
    assert person.questions[1].secret
    assert not list(home.glob(".oven/*.toml"))


async def test_with_nobody_to_ask_it_says_what_else_to_do():
    with pytest.raises(ConfigError, match="key variable"):
        await set_up(None)


async def test_a_server_with_no_list_of_models_is_not_blamed_on_an_id(serve):
    person = Person("A server at another", f"{serve().url}/nothing", "openai-chat", None)
    await set_up(person)
    assert person.questions[-1].text == "What is the model's id?"
    assert person.questions[-1].body == "The server does not list its models at this URL."


def wanting_a_workspace(request):
    is_named = request.headers.get("anthropic-workspace-id") == "wrkspc_1"
    return "OK" if is_named else Refuse(400, "anthropic-workspace-id is required")


async def test_a_key_that_spans_workspaces_gets_one_from_setup_or_a_variable(serve, env):
    env(ANTHROPIC_BASE_URL=serve(wanting_a_workspace).url, ANTHROPIC_API_KEY=KEY)
    async with open_app() as app:
        assert "ANTHROPIC_WORKSPACE_ID" in (await app.prompt("hello")).error
    env(ANTHROPIC_WORKSPACE_ID="wrkspc_1")
    async with open_app() as app:
        assert (await app.prompt("hello")).text == "OK"
    env(ANTHROPIC_WORKSPACE_ID="")
    async with open_app(on_request=Person("anthropic", "wrkspc_1")) as app:
        await app.send(Slash("setup"))
        assert (await app.prompt("hello")).text == "OK"
    async with open_app() as app:
        assert (await app.prompt("hello")).text == "OK"


@pytest.mark.parametrize("host", ["0.0.0.0:{}", "http://127.0.0.1:{}/", ":{}"])
async def test_ollama_is_found_by_its_own_variable(serve, env, host):
    env(OLLAMA_HOST=host.format(serve(["OK"]).url.rpartition(":")[2]))
    async with open_app(model="ollama/test-model") as app:
        assert (await app.prompt("hello")).text == "OK"
