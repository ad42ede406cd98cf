import gc
import sys

import pytest
import trio

from oven import Mode
from oven.testing import ScriptedProvider, call
from oven_app import ConfigError, Prompt, SetMode, Slash, open_app
from tests.helpers import results, until, write

VERSION = """\
from attrs import frozen
import trio
from oven_app import Record, to_json

@frozen
class ReloadMark(Record):
    number: int

def register(api):
    runs = api.shared("runs", list)
    runs.append({number})
    to_json(ReloadMark(0))
    api.set_status("v{number}")
    api.add_slash_command("which", "Say which", lambda _: "v{number}")
    api.add_slash_command("mark", "Save", lambda _: api.session.append(ReloadMark({number})))
    api.add_slash_command("marked", "Find",
        lambda _: str(isinstance(api.session.latest(ReloadMark), ReloadMark)))
    api.observe(lambda event: None)
    api.start_task(trio.sleep_forever)
    api.on_close(lambda: runs.append(-{number}))
"""


def start(provider=None, **options):
    return open_app(provider=provider or ScriptedProvider(lambda _: "ok"), **options)


async def say(app, name):
    return (await app.send(Slash(name))).text


@pytest.fixture
def extension(project, home):
    return write(home / ".oven/extensions/mine.py", VERSION.format(number=1))


async def test_a_reload_brings_new_code_settings_and_instructions(project, home, extension):
    provider, apis = ScriptedProvider(lambda _: "ok"), []
    async with start(provider, extensions=[apis.append]) as app:
        await app.prompt("first")
        await say(app, "mark")
        await app.send(SetMode(Mode.AUTO))
        extension.write_text(VERSION.format(number=2))
        write(project / "AGENTS.md", "Speak French.")
        write(
            home / ".oven/config.toml", 'mode = "ask"\n[[hooks]]\non = "turn_end"\nrun = ">ended"'
        )

        assert await say(app, "reload") == "Reloaded. Loaded: mine."

        assert await say(app, "which") == app.state.status["mine"] == "v2"
        assert await say(app, "marked") == "True"
        assert apis[0].shared("runs", list) == [1, 2, -1]
        assert (app.state.mode, app.state.model) == (Mode.AUTO, "scripted")
        await app.prompt("second")
    first, second = provider.requests
    assert (second.system, second.tools) == (first.system, first.tools)
    assert second.messages[: len(first.messages)] == first.messages
    assert "Speak French." in repr(second.messages) and (project / "ended").exists()


@pytest.mark.parametrize("flaw", ["    1 / 0", "1 / 0", "def"])
async def test_a_version_that_fails_leaves_the_working_one(extension, flaw):
    async with start() as app:
        await app.prompt("hi")
        await say(app, "mark")
        extension.write_text(VERSION.format(number=2) + flaw)
        write(extension.with_name("other.py"), "def register(api): pass")

        assert await say(app, "reload") == "Reloaded. Loaded: other. Failed: mine."

        assert await say(app, "which") == app.state.status["mine"] == "v1"
        assert await say(app, "marked") == "True"
        assert "working version stays" in app.state.warnings[0]
        extension.write_text(VERSION.format(number=3))
        await say(app, "reload")
        assert await say(app, "which") == "v3" and not app.state.warnings


@pytest.mark.parametrize("settings", ["max_steps = -1", "max_steps ="])
async def test_wrong_settings_change_nothing(home, extension, settings):
    async with start() as app:
        extension.write_text(VERSION.format(number=2))
        write(home / ".oven/config.toml", settings)
        with pytest.raises(ConfigError, match=r"Nothing was reloaded.*config\.toml"):
            await say(app, "reload")
        assert await say(app, "which") == "v1"
        assert (await app.prompt("hi")).status == "completed"


async def test_a_deleted_extension_goes_with_all_it_showed(extension):
    async with start() as app:
        extension.unlink()
        assert await say(app, "reload") == "Reloaded. Removed: mine."
        assert "mine" not in app.state.status and "/which" not in await say(app, "help")


async def test_a_kept_version_still_replaces_a_built_in_tool(extension):
    extension.write_text("def glob(): return 'mine'\ndef register(api): api.add_tool(glob)")
    provider = ScriptedProvider([call("glob"), "done"])
    async with start(provider, mode="auto") as app:
        extension.write_text("def")
        await say(app, "reload")
        await app.prompt("go")
    assert results(provider.requests[-1])[0].text == "mine"


async def test_queued_input_and_lasting_tasks_outlive_a_reload(project):
    release, ended = trio.Event(), []

    async def slow(_):
        await release.wait()
        return "ok"

    async def job():
        try:
            await trio.sleep_forever()
        finally:
            ended.append("job")

    def keeper(api):
        api.shared("job", lambda: api.start_task(job, lasting=True))
        api.on_close(lambda: ended.append("keeper"), lasting=True)

    async with start(ScriptedProvider(slow), extensions=[keeper]) as app:
        await app.send(Prompt("first"))
        async with trio.open_nursery() as nursery:
            nursery.start_soon(say, app, "reload")
            await until(app, lambda state: state.queue)
            release.set()
            assert (await app.prompt("second")).status == "completed"
        assert ended == []
    assert ended == ["job", "keeper"]


async def test_a_hundred_reloads_leave_no_duplicate_and_no_leak(extension):
    async def census():
        await trio.testing.wait_all_tasks_blocked()
        gc.collect()
        objects = gc.get_objects()
        return {
            "slots": sum(len([*o]) for o in objects if type(o).__name__ == "Slots"),
            "tasks": trio.lowlevel.current_statistics().tasks_living,
            "importers": len(sys.meta_path),
            "modules": sum(name.startswith("oven_extension") for name in sys.modules),
            "classes": sum(type(o) is type and o.__name__ == "ReloadMark" for o in objects),
            "subscriptions": sum(type(o).__name__ == "Subscription" for o in objects),
        }

    async with start() as app:
        await app.prompt("hi")
        for number in range(2, 103):
            extension.write_text(VERSION.format(number=number))
            await say(app, "reload")
            if number == 2:
                early = await census()
        assert await census() == early
        assert await say(app, "which") == "v102"


async def test_a_background_command_runs_on_through_a_reload(project):
    provider = ScriptedProvider([call("bash", command="sleep 600", background=True), "started"])
    async with start(provider, mode="auto") as app:
        await app.prompt("go")
        await say(app, "reload")
        [job] = (await app.send(Slash("jobs"))).data
        assert (job["status"], app.state.status["jobs"]) == ("running", "1 job")
