import json
import sys
from pathlib import Path

import pytest

from oven import Capability, tool
from oven.testing import ScriptedProvider, call
from oven_app import CommandError, ConfigError, Panel, Row, SetModel, Slash, ToolResult, open_app
from oven_app.sessions.memory import MemoryStore
from tests.helpers import results_of, run_oven, write

EXAMPLES = Path(__file__).parents[2] / "examples/extensions"


def says(text):
    return f"def register(api): api.add_slash_command('/Who', 'Say who', lambda _: {text!r})"


def start(*script, **options):
    return open_app(provider=ScriptedProvider([*script, "done"]), **options)


def install(folder, monkeypatch):
    write(folder / "acme_oven.py", says("installed"))
    write(folder / "acme-1.dist-info/entry_points.txt", "[oven.extensions]\nwho = acme_oven\n")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.delitem(sys.modules, "acme_oven", raising=False)


async def test_the_first_of_a_name_wins_and_the_others_are_listed(project, home, monkeypatch):
    async def who(**options):
        async with start(**options) as app:
            await app.send(Slash("trust", "yes"))
            found = (await app.send(Slash("extensions"))).data
            shadowed = [record["origin"] for record in found if record["status"] == "shadowed"]
            return (await app.send(Slash("who"))).text, shadowed

    install(home / "site", monkeypatch)
    assert await who() == ("installed", [])
    write(home / ".oven/extensions/who/__init__.py", says("user"))
    assert await who() == ("user", ["installed"])
    write(project / ".oven/extensions/who.py", says("project"))
    assert await who() == ("project", ["installed", "user"])
    write(project / "who.py", says("given"))
    assert await who(extensions=["who.py"]) == ("given", ["installed", "user", "project"])


async def test_a_project_on_the_import_path_brings_no_entry_point(project, monkeypatch):
    install(project, monkeypatch)
    async with start() as app:
        with pytest.raises(CommandError):
            await app.send(Slash("who"))


async def test_a_package_imports_its_own_modules_as_they_were_when_loaded(project):
    source = """\
def register(api):
    def who(_):
        from .parts.name import NAME
        return NAME
    api.add_slash_command("who", "Say who", who)
"""
    write(project / "pack/__init__.py", source)
    name = write(project / "pack/parts/name.py", "NAME = 'first'")
    async with start(extensions=["pack"]) as app:
        name.write_text("NAME = 'later'")
        assert (await app.send(Slash("who"))).text == "first"
        await app.send(Slash("reload"))
        assert (await app.send(Slash("who"))).text == "later"
    assert not list(project.rglob("*.pyc"))


async def test_a_file_saved_on_windows_loads(project):
    (project / "who.py").write_bytes(b"\xef\xbb\xbf\r\n" + says("é").encode() + b"\r\n")
    async with start(extensions=["who.py"]) as app:
        assert (await app.send(Slash("who"))).text == "é"


async def test_a_wrong_path_is_an_error(project):
    with pytest.raises(ConfigError, match=r"typo\.py"):
        async with start(extensions=["typo.py"]):
            pass


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def register(api)", "SyntaxError"),
        ("import sys\nsys.exit(3)", "broken.py:2"),
        ("x = 1", "no function `register(api)`"),
        (says("half") + "; api.set_status('on'); 1 / 0", "ZeroDivisionError"),
    ],
)
async def test_a_broken_extension_is_named_and_leaves_nothing(project, home, source, cause):
    write(home / ".oven/extensions/broken.py", source)
    async with start() as app:
        [warning] = app.state.warnings
        assert "broken" in warning and cause in warning
        assert "broken" not in app.state.status
        assert "/who" not in (await app.send(Slash("help"))).text
        assert (await app.prompt("hi")).status == "completed"


@pytest.mark.parametrize("hook", ["judge", "wrap_call"])
@pytest.mark.parametrize("body", [lambda *_: 1 / 0, lambda *_: None, lambda *_: sys.exit(1)])
async def test_a_broken_guard_blocks_the_call(project, hook, body):
    def sloppy(api):
        getattr(api, hook)(body)

    [result], [warning] = await results_of(
        call("file_write", path="a", content="x"), extensions=[sloppy]
    )
    assert result.is_error and "sloppy" in result.text and "sloppy" in warning
    assert not (project / "a").exists()


async def test_a_wrapper_is_not_blamed_for_a_tools_bug(project):
    @tool(Capability.READ)
    def buggy() -> str:
        raise KeyError("oops")

    def wrapper(api):
        api.wrap_call(lambda context, run: run(context))

    [result], warnings = await results_of(call("buggy"), tools=[buggy], extensions=[wrapper])
    assert "KeyError" in result.text and not warnings


async def test_a_feature_can_be_switched_off_but_not_replaced_by_a_files_name(project, home):
    write(home / ".oven/extensions/completion.py", says("mine"))
    async with start(disabled=["Export", "exprot"]) as app:
        listed = (await app.send(Slash("help"))).text
        assert "/who" in listed and "/export" not in listed
        assert "Did you mean `export`" in app.state.warnings[0]


async def test_an_extension_can_keep_the_sessions(project, home):
    store = MemoryStore()
    async with start(extensions=[lambda api: api.set_store(store)]) as app:
        await app.prompt("hello")
    assert [session.title for session in store.list()] == ["hello"]
    assert not list(home.rglob("*.jsonl"))


async def test_the_example_tool_counts(project):
    write(project / "a.txt", "one two\nthree")
    extensions = [EXAMPLES / "word_count.py"]
    [result], _ = await results_of(call("word_count", path="a.txt"), extensions=extensions)
    assert result.text == "3 words"


async def test_the_example_guard_refuses_only_lock_files(project):
    calls = [call("file_write", path=name, content="x") for name in ("uv.lock", "a.txt")]
    await results_of(calls, extensions=[EXAMPLES / "protect_lock_files.py"], mode="auto")
    assert [path.name for path in project.iterdir()] == ["a.txt"]


async def test_the_example_status_item_survives_a_resume(project):
    for turns in (1, 2):
        extensions = [EXAMPLES / "turn_counter.py"]
        async with start(extensions=extensions, continue_latest=turns > 1) as app:
            await app.prompt("hi")
            assert app.state.status["turn_counter"] == f"turns: {turns}"


async def test_the_example_provider_answers(project):
    async with open_app(extensions=[EXAMPLES / "echo_provider.py"], model="echo/loud") as app:
        assert (await app.prompt("hello")).text == "HELLO"


async def test_the_example_observer_exports_spans(project, home):
    await results_of(call("file_read", path="gone"), extensions=[EXAMPLES / "otel_spans.py"])
    read, turn = map(json.loads, (home / ".oven/spans.jsonl").read_text().splitlines())
    assert (read["name"], read["status"]["status_code"]) == ("file_read", "ERROR")
    assert read["parent_id"] == turn["context"]["span_id"]
    assert turn["attributes"]["status"] == "completed"


def test_the_examples_are_short():
    assert max(len(path.read_text().splitlines()) for path in EXAMPLES.glob("*.py")) < 60


@pytest.mark.parametrize("body", ["sys.exit(1)", "{}['key']"])
@pytest.mark.parametrize("kind", ["def", "async def"])
async def test_a_broken_command_or_provider_is_named_and_the_app_goes_on(project, body, kind):
    write(
        project / "odd.py",
        f"import sys\n{kind} run(_): {body}\ndef register(api):\n"
        f"    api.add_slash_command('odd', '', run); api.add_provider('odd', lambda _: {body})",
    )
    async with start(extensions=["odd.py"]) as app:
        for command in (Slash("odd"), SetModel("odd/one")):
            with pytest.raises(CommandError, match="The extension odd failed"):
                await app.send(command)
        assert (await app.prompt("go")).status == "completed"


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        ("api.observe(print, 'TurnEnded')", "event classes"),
        ("api.add_tool(lambda text: text)", "the tool name '<lambda>'"),
        ("api.set_store(object())", "the store lacks create, open"),
    ],
)
async def test_a_wrong_registration_costs_only_its_extension(project, home, mistake, advice):
    write(home / ".oven/extensions/odd.py", f"def register(api):\n    {mistake}")
    async with start() as app:
        assert (await app.prompt("go")).status == "completed"
    [warning] = app.state.warnings
    assert advice in warning and "odd.py:2" in warning


async def test_a_broken_source_of_secrets_leaves_the_others_masked(project, monkeypatch):
    def odd(api):
        api.add_secrets(lambda: 1 / 0)

    monkeypatch.setenv("OVEN_API_KEY", key := "sk-live-9f8e7d6c5b4a39281706")
    provider = ScriptedProvider(["done"])
    async with open_app(provider=provider, extensions=[odd]) as app:
        await app.prompt(f"use {key}")
    assert key not in repr(provider.requests) and provider.requests[0].system
    assert app.state.warnings == ("The extension odd failed: ZeroDivisionError: division by zero",)


async def test_a_wrapper_may_be_plain_and_a_row_may_be_text(project):
    def simple(api):
        api.wrap_call(lambda context, run: ToolResult("from the wrapper"))
        api.set_panel(Panel("Builds", ["green"]))
        api.add_to_report("status", lambda: ["Builds: green"])

    [result], warnings = await results_of(call("glob", pattern="*"), extensions=[simple])
    assert (result.text, warnings) == ("from the wrapper", ())
    async with start(extensions=[simple]) as app:
        assert app.state.panels["simple"].rows == (Row("green"),)
        assert "Builds: green" in (await app.send(Slash("status"))).text


async def test_a_tool_that_exits_fails_only_its_call(project):
    def leave() -> None:
        sys.exit(3)

    [result], warnings = await results_of(call("leave"), tools=[leave])
    assert (result.text, result.is_error, warnings) == ("SystemExit: 3", True, ())


def test_what_an_extension_prints_stays_out_of_a_subcommand_s_json(project, home):
    write(home / ".oven/extensions/loud.py", "def register(api): print('hello')")
    assert json.loads(run_oven("sessions", "--json").stdout) == []
