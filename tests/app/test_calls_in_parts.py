"""A call that changes several files is held to everything that a call for each would be."""

import runpy
from pathlib import Path

import pytest

from oven import Answer
from oven.testing import ScriptedProvider, call
from oven_app import Compact, GetHistory, Undo, open_app
from oven_app.runtime.masking import mask_for
from oven_app.serve.acp.content import diff_fields
from oven_tui.ui.render.diff import Diff
from tests.helpers import results, run_oven, write
from tests.servers import Call, ModelServer, Say

GUARD = Path(__file__).parents[2] / "examples/extensions/protect_lock_files.py"
KEY = "sk-abcdefghijklmnop0123456789"


def as_edits(*changes):
    edits = [{"path": p, "old_string": old, "new_string": new} for p, old, new in changes]
    return call("file_edit", edits=edits)


def as_patch(*changes):
    hunks = "".join(f"*** Update File: {p}\n@@\n-{old}\n+{new}\n" for p, old, new in changes)
    return call("apply_patch", input=f"*** Begin Patch\n{hunks}*** End Patch")


@pytest.fixture(params=[as_edits, as_patch])
def changing(request, project):
    """Makes the files, and a call that changes "old" to "new" in each."""

    def changing(*names):
        for name in names:
            write(project / name, "old\n")
        return request.param(*((name, "old", "new") for name in names))

    changing.form = request.param
    return changing


async def run(step, **options):
    provider = ScriptedProvider([step, "done"], model="gpt-5.5")
    async with open_app(provider=provider, **options) as app:
        await app.prompt("go")
    return results(provider.requests[-1])[0], provider.requests[-1]


def texts(*names):
    return [Path(name).read_text() for name in names]


@pytest.mark.parametrize(
    ("second", "options"),
    [
        ("uv.lock", {"extensions": [runpy.run_path(str(GUARD))["register"]]}),
        ("b", {"deny": ["file_write(b)"]}),
        ("b", {"deny": ["file_read(b)"]}),
        ("b", {"deny": ["file_edit"]}),
        ("b", {"mode": "ask"}),
        (".env", {}),
        ("../outside", {}),
        (".git/config", {}),
        ("b", {"hooks": [{"on": "before_call", "run": "[[ $OVEN_PATH != */b ]]"}]}),
    ],
)
async def test_what_stops_one_path_stops_them_all(changing, second, options):
    result, _ = await run(changing("a", second), **options)
    assert result.is_error and result.text.startswith(("Denied", "Blocked"))
    assert texts("a", second) == ["old\n"] * 2


async def test_one_approval_shows_every_file_and_always_covers_those_that_asked(changing):
    asked = []

    def answer(request):
        asked.append(request)
        return Answer(always=True)

    for _ in range(2):
        await run(changing("a", "../x/b", "../y/c"), on_request=answer)
        assert texts("a", "../x/b", "../y/c") == ["new\n"] * 3
    [approval] = asked
    assert approval.subject == "a, ../x/b, ../y/c" and approval.diff.count("-old\n+new\n") == 3
    assert "x/b is outside" in approval.reason and "y/c is outside" in approval.reason


async def test_a_mismatch_shows_nothing_of_a_file_that_needs_approval(changing, project):
    write(project / ".env", "PASSWORD=hunter2\n")
    step = changing.form((".env", "PASSWORD=hunter", "x"), (".env", "PASSWORD=x", "y"))
    result, _ = await run(step, on_request=lambda _: Answer(allow=False))
    assert result.is_error and "hunter2" not in result.text + result.diff


async def test_a_mask_stands_for_its_key_only_in_the_file_that_holds_it(changing, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    mask = mask_for(KEY)
    write(Path("a"), f"a={KEY}\n")
    write(Path("b"), "old\n")
    renaming = ("a", f"a={mask}", f"b={mask}")
    refused, _ = await run(changing.form(renaming, ("b", "old", mask)))
    missed, _ = await run(changing.form(("b", "old", "new"), ("a", f"z={mask}", "x")))
    done, _ = await run(changing.form(renaming, ("b", "old", "new")))
    assert refused.text.startswith("Denied") and missed.is_error
    assert texts("a", "b") == [f"b={KEY}\n", "new\n"]
    assert mask in done.diff and KEY not in repr([missed, done])


async def test_hooks_run_for_each_path_once_all_are_written(changing):
    hook = {
        "on": "after_call",
        "tools": ["file_edit"],
        "run": 'echo $(cat a b) >> "$OVEN_PATH.log"',
    }
    await run(changing("a", "b"), hooks=[hook])
    assert texts("a.log", "b.log") == ["new new\n"] * 2


async def test_the_instructions_of_each_folder_arrive(changing, project):
    for name in ("x", "y"):
        write(project / name / "AGENTS.md", f"Rule of {name}.")
    _, request = await run(changing("x/a", "y/b"))
    assert all(f"Rule of {name}." in repr(request.messages) for name in ("x", "y"))


async def test_undo_takes_back_every_file(changing):
    changing("a", "b")
    step = changing.form(("a", "old", "mid"), ("b", "old", "new"), ("a", "mid", "new"))
    async with open_app(provider=ScriptedProvider([step, "done"], model="gpt-5.5")) as app:
        await app.prompt("go")
        assert texts("a", "b") == ["new\n"] * 2
        await app.send(Undo())
    assert texts("a", "b") == ["old\n"] * 2


KILLED_AFTER_A_WRITE = """
import os
from attrs import evolve
from oven.host import HostWrapper

class Dying(HostWrapper):
    async def write(self, path, data):
        await super().write(path, data)
        os.kill(os.getpid(), 9)

def register(api):
    api.wrap_call(lambda context, run: run(evolve(context, host=Dying(context.host))), order=99)
"""


def test_undo_mends_a_kill_between_two_writes(changing, home):
    step = changing("a", "b")
    write(home / ".oven/extensions/dying.py", KILLED_AFTER_A_WRITE)
    with ModelServer([Say(calls=[Call(step.name, step.arguments)])]) as server:
        env = server.env("openai-responses") | {"OVEN_MODEL": "gpt-5.5"}
        assert run_oven("-p", "go", env=env).returncode == -9
        assert texts("a", "b") == ["new\n", "old\n"]
        undone = run_oven("undo", env=env)
    assert texts("a", "b") == ["old\n"] * 2, undone


async def test_an_editor_and_the_screen_show_each_file_with_its_own_lines(changing):
    result, _ = await run(changing("a", "sub/b"))
    assert diff_fields(result.diff, "/w")["content"] == [
        {"type": "diff", "path": path, "oldText": "old\n", "newText": "new\n"}
        for path in ("/w/a", "/w/sub/b")
    ]
    rows = ["".join(text for _, text in line).split() for line in Diff(result.diff).lines(40)]
    changed = [["1", "-", "old"], ["1", "+", "new"]]
    assert rows == [["a"], *changed, ["sub/b"], *changed]


async def test_a_summary_lists_each_changed_file(changing):
    provider = ScriptedProvider([changing("a", "b"), "done", "Summary."], model="gpt-5.5")
    async with open_app(provider=provider) as app:
        await app.prompt("go " * 5_000)
        await app.send(Compact())
        assert "changed a\nchanged b" in (await app.send(GetHistory()))[0].text
