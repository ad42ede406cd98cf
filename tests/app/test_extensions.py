import json
import sys
from pathlib import Path

import pytest

from oven import Capability, tool
from oven.testing import ScriptedProvider, call
from oven_app import CommandError, ConfigError, Slash, open_app
from oven_app.sessions.memory import MemoryStore
from tests.helpers import results, write

EXAMPLES = Path(__file__).parents[2] / "examples/extensions"


def says(text):
    return f"def register(api): api.add_slash_command('/Who', 'Say who', lambda _: {text!r})"


def start(*script, **options):
    return open_app(provider=ScriptedProvider([*script, "done"]), **options)


async def results_of(*calls, **options):
    provider = ScriptedProvider([list(calls), "done"])
    async with open_app(provider=provider, **options) as app:
        await app.prompt("go")
    return results(provider.requests[-1]), app.state.warnings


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
    write(home / ".oven/extensions/help.py", says("mine"))
    async with start(disabled=["Reload", "relaod"]) as app:
        listed = (await app.send(Slash("help"))).text
        assert "/who" in listed and "/reload" not in listed
        assert "Did you mean `reload`" in app.state.warnings[0]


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
    await results_of(*calls, extensions=[EXAMPLES / "protect_lock_files.py"], mode="auto")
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
