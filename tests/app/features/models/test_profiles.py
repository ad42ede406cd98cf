"""Profiles, and the model that a session keeps."""

import tomllib

import pytest
import trio

from oven_app import ConfigError, SetModel, Slash, open_app
from tests.helpers import write


async def say_hello(**keywords):
    async with open_app(**keywords) as app:
        result = await app.prompt("hello")
    assert result.status == "completed", result.error
    return result.session_id


async def profile(arguments):
    async with open_app(no_session=True) as app:
        return (await app.send(Slash("profile", arguments))).text


@pytest.fixture
def gateway(serve, configure):
    server = serve()
    server.settings = configure(
        f'# mine\nfuture_key = 1\n[providers.gw]\nbase_url = "{server.url}/v1"  # at work\n'
        'api_key = "sk-gateway-0123456789"\n'
    )
    return server


def last_asked(server):
    body = server.requests[-1].body
    return body["model"], body.get("reasoning_effort")


async def test_profiles_are_added_made_default_and_removed_without_harm_to_the_file(gateway):
    await profile("add Work gw/big high")
    await profile("default work")
    assert "gw/big, effort high  (default)" in await profile("list")
    await say_hello()
    assert last_asked(gateway) == ("big", "high")
    await say_hello(profile="work", model="gw/other")
    assert last_asked(gateway) == ("other", "high")

    await profile("remove work")
    text = gateway.settings.read_text()
    assert "# mine" in text and "# at work" in text
    assert tomllib.loads(text)["future_key"] == 1
    assert "profile" not in tomllib.loads(text)
    assert "gw/big" not in text


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("add x nowhere/m", "No provider is known"),
        ("add x gw/m huge", "effort must be"),
        ("add a/b gw/m", "cannot name a profile"),
        ("remove opus", "built in"),
        ("remove x", "no profile `x`"),
        ("default x", "no profile `x`"),
        ("rename", "Use: /profile"),
    ],
)
async def test_a_wrong_request_leaves_the_file_alone(gateway, arguments, problem):
    before = gateway.settings.read_text()
    with pytest.raises(ConfigError, match=problem):
        await profile(arguments)
    assert gateway.settings.read_text() == before


async def test_five_instances_that_save_together_lose_nothing(gateway):
    async with trio.open_nursery() as nursery:
        for number in range(5):
            nursery.start_soon(profile, f"add p{number} gw/m{number}")
    saved = tomllib.loads(gateway.settings.read_text())["profiles"]
    assert saved == {f"p{number}": {"model": f"gw/m{number}"} for number in range(5)}


async def test_a_file_that_became_unreadable_is_not_reset(gateway):
    async with open_app() as app:
        gateway.settings.write_text("[broken")
        with pytest.raises(ConfigError, match="left as it is"):
            await app.send(Slash("profile", "add x gw/m"))
    assert gateway.settings.read_text() == "[broken"


async def test_a_session_keeps_its_profile_until_a_flag_or_a_command_changes_it(gateway, env, home):
    await profile("add work gw/big high")
    session = await say_hello(profile="work")
    await profile("add work gw/changed low")
    env(OVEN_MODEL="gw/default")
    await say_hello(session=session)
    assert last_asked(gateway) == ("big", "high")

    await say_hello(session=session, model="flagged")
    await say_hello(session=session)
    assert last_asked(gateway) == ("flagged", None)

    async with open_app(session=session) as app:
        await app.send(SetModel("typed low"))
        await app.send(Slash("compact"))
    await say_hello(session=session)
    assert last_asked(gateway) == ("typed", "low")
    saved = b"".join(path.read_bytes() for path in (home / ".oven/sessions").rglob("*.jsonl"))
    assert b'"model":"typed"' in saved and b"sk-gateway" not in saved


async def test_resume_brings_a_sessions_model_and_new_and_reload_keep_the_one_in_use(gateway):
    session = await say_hello(model="gw/old")
    async with open_app(model="gw/flagged") as app:
        for command in (Slash("resume", session), Slash("new"), Slash("reload")):
            await app.send(command)
            assert app.state.model == "gw/old"
        assert (await app.prompt("hello")).status == "completed"


async def test_a_resumed_session_goes_to_its_own_server_without_the_new_ones_key(serve, env):
    old, new = serve(), serve()
    env(**old.env() | {"OVEN_BASE_URL": old.url.replace("//", "//me:pass-0123456789@") + "/v1"})
    session = await say_hello()
    env(**new.env() | {"OVEN_MODEL": "another", "OVEN_API_KEY": "sk-new-0123456789"})
    await say_hello(session=session)
    assert new.requests == []
    assert "authorization" not in old.requests[-1].headers


async def test_a_resumed_session_follows_its_model_to_a_new_address(serve, env):
    env(**serve().env())
    session = await say_hello()
    env(**(moved := serve()).env("anthropic"))
    await say_hello(session=session)
    assert moved.requests[0].user_texts == ["hello", "hello"]


async def test_a_session_whose_provider_is_gone_is_not_sent_to_another(gateway, serve, env):
    session = await say_hello(model="gw/big")
    gateway.settings.unlink()
    env(**(other := serve()).env())
    async with open_app(session=session) as app:
        with pytest.raises(ConfigError, match=r"no provider `gw`.*/model"):
            await app.prompt("hello")
        assert other.requests == []
        await app.send(SetModel("test-model"))
        assert (await app.prompt("hello")).status == "completed"


async def test_a_reload_keeps_the_connection_unless_its_settings_changed(gateway):
    async with open_app(model="gw/m") as app:
        for added in ("", "", 'headers = { X-New = "1" }'):
            gateway.settings.write_text(gateway.settings.read_text() + added)
            await app.send(Slash("reload"))
            await app.prompt("hello")
    first, second, third = gateway.requests
    assert first.connection == second.connection
    assert third.headers["x-new"] == "1"


async def test_a_projects_model_comes_and_goes_with_trust_unless_one_was_picked(gateway, project):
    await profile("add mine gw/mine")
    await profile("default mine")
    write(project / ".oven/config.toml", 'model = "gw/theirs"')
    async with open_app() as app:
        seen = [app.state.model]
        trust, revoke = Slash("trust", "yes"), Slash("trust", "revoke")
        for command in (trust, revoke, SetModel("picked"), trust):
            await app.send(command)
            seen.append(app.state.model)
    assert seen == ["gw/mine", "gw/theirs", "gw/mine", "gw/picked", "gw/picked"]
