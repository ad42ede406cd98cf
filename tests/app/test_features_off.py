"""Each feature can be switched off alone, and the core cannot be."""

import pytest

from oven import Mode
from oven.testing import ScriptedProvider, call
from oven_app import Complete, GetHistory, Slash, open_app
from oven_app.extensions.sources import built_in
from tests.helpers import results, write

FEATURES = [source.name for source in built_in()]
# Each answers without arguments, and without a turn or a question.
QUIET = "help status doctor context extensions cost diff jobs agents memory mcp history show"


async def offers(app):
    return (await app.send(Slash("extensions"))).data


@pytest.mark.parametrize("feature", FEATURES)
async def test_the_rest_works_without(project, feature):
    write(project / "a.txt", "old\n")
    steps = [
        call("file_read", path="a.txt"),
        call("file_edit", path="a.txt", old_string="old", new_string="new"),
        call("bash", command="cp a.txt b.txt"),
    ]
    provider = ScriptedProvider([*steps, "Done."])
    async with open_app(provider=provider, disabled=[feature], on_request=lambda _: True) as app:
        assert (await app.prompt("Change @a.txt")).status == "completed"
        found = await offers(app)
        assert [each["name"] for each in found if each["status"] != "loaded"] == [feature]
        commands = {name for each in found for name in each["slash_commands"]}
        for name in commands.intersection(QUIET.split()):
            assert (await app.send(Slash(name))).text
        assert (await app.send(Complete("/mo"))).choices
        await app.send(Complete("@a"))
        await app.send(Slash("reload"))
        if feature != "tools":
            assert not any(result.is_error for result in results(provider.requests[-1]))
            assert (project / "b.txt").read_text() == "new\n"
        if feature != "undo":
            await app.send(Slash("undo", "--force"))
            assert (project / "a.txt").read_text() == "old\n"
        assert app.state.warnings == ()


async def test_the_core_stays_on(project):
    async with open_app(provider=ScriptedProvider([])) as app:
        core = [each["name"] for each in await offers(app) if each["origin"] == "core"]
    core += ["prefix", "help"]  # what 0.1.0 called two of them
    provider = ScriptedProvider(["Done."])
    async with open_app(provider=provider, mode="ask", disabled=core) as app:
        await app.prompt("Go.")
        assert app.state.mode is Mode.ASK and "You are oven" in provider.requests[0].system
        assert await app.send(GetHistory()) and (await app.send(Complete("/he"))).choices
        assert sum(text.endswith("be switched off.") for text in app.state.warnings) == len(core)
