"""`bash(baseline=true)` runs on the workspace as it was before the turn, and leaves no trace."""

import os
import sys

import pytest

from oven.testing import ScriptedProvider, call
from oven_app import open_app
from tests.app.features.safety.driving import needs_bubblewrap
from tests.helpers import make_repository, results, results_of, write

pytestmark = needs_bubblewrap


def before(command, **more):
    return call("bash", command=command, baseline=True, **more)


def now(command):
    return call("bash", command=command)


def put(path, content):
    return call("file_write", path=path, content=content)


def output(result):
    return result.text.partition("\n[Baseline")[0]


@pytest.mark.parametrize("mode", ["agent", "auto"])
async def test_it_shows_the_earlier_files_at_the_same_path(project, mode):
    write(project / "a", "old\n")
    write(project / "gone/b", "kept\n").chmod(0o755)
    (project / "link").symlink_to("gone")
    make_repository(project)
    change = "echo new >a; mv gone moved; rm link; mkdir -p link/x new; touch link/x/y new/c"
    look = "pwd; ls | xargs; cat a link/b; test -x gone/b && git status --short"
    (_, old, new), _ = await results_of([now(change), before(look), now("cat a")], mode=mode)
    assert output(old) == f"{project}\na gone link\nold\nkept"
    assert "without this turn's changes to a, gone/b, link" in old.text and new.text == "new"


@pytest.mark.parametrize("mode", ["agent", "auto"])
async def test_it_has_the_rights_to_files_that_other_commands_have(project, mode):
    """Root may read any file, so a test of a refusal fails with and without the change."""
    probe = "f=$(mktemp); chmod 0 $f; cat $f 2>/dev/null; echo $?; rm -f $f"
    (_, new, old), _ = await results_of([put("a", "new"), now(probe), before(probe)], mode=mode)
    assert output(old) == new.text == ("1" if os.getuid() else "0")


async def test_its_note_names_the_sources_and_not_what_was_built(project):
    write(project / ".gitignore", "/target\n")
    make_repository(project)
    (_, old), _ = await results_of([now("mkdir target; touch target/a.o z.rs"), before("ls")])
    assert old.text.endswith("changes to z.rs.]") and "target" not in old.text


async def test_it_leaves_no_trace(project):
    write(project / "a", "old\n")
    steps = [
        now("echo new >a; echo 1 >/tmp/t"),
        before("rm a; touch b; echo 2 >>/tmp/t; cat /tmp/t"),
    ]
    provider = ScriptedProvider([*steps, now("ls; cat a /tmp/t"), "Done."])
    async with open_app(provider=provider) as app:
        result = await app.prompt("Go.")
    _, inside, after = results(provider.requests[-1])
    assert (output(inside), after.text) == ("1\n2", "a\nnew\n1")
    assert [change.path for change in result.changes] == ["a"]


async def test_a_new_test_fails_without_the_fix_whatever_the_bytecode(project):
    write(project / "lib.py", "N = 1\n")
    run = "PYTHONPATH=. python3 tests/test_lib.py"
    test = put("tests/test_lib.py", "import lib\nassert lib.N == 2\n")
    step = [test, now("sed -i s/1/2/ lib.py"), now(run), before(run, keep=["tests/test_lib.py"])]
    provider = ScriptedProvider([[*step, now(run), before(run)], "Done."])
    async with open_app(provider=provider) as app:
        result = await app.prompt("Go.")
    *_, fixed, unfixed, again, without_test = results(provider.requests[-1])
    assert not fixed.is_error and not again.is_error
    assert "AssertionError" in unfixed.text and "with those to tests/test_lib.py" in unfixed.text
    assert "No such file" in without_test.text
    assert [check.outcome for check in result.checks] == ["passed"]


async def test_earlier_turns_stay(project):
    provider = ScriptedProvider([put("a", "first"), "Done.", before("cat a"), "Done."])
    async with open_app(provider=provider) as app:
        await app.prompt("One.")
        await app.prompt("Two.")
    assert results(provider.requests[-1])[-1].text.startswith("first\n[Baseline: nothing")


async def test_secrets_stay_hidden_where_they_were(project):
    write(project / "sub/.env", "KEY=hunter2")
    write(project / ".env", "KEY=hunter2")
    steps = [now("mv sub other"), before("cat .env sub/.env")]
    (_, result), _ = await results_of(*steps, mode="auto")
    assert "hunter2" not in result.text and result.text.count("oven hides") == 2


@pytest.mark.parametrize(
    ("arguments", "options", "reason"),
    [
        ({}, {"sandbox": {"enabled": False}}, "needs the sandbox"),
        ({}, {"disabled": ["sandbox"], "mode": "auto"}, "needs the sandbox"),
        ({}, {"disabled": ["undo"]}, "undo is off"),
        ({}, {"disabled": ["baseline"]}, "not available"),
        ({"background": True}, {}, "neither"),
        ({"keep": ["typo"]}, {}, "does not exist"),
    ],
)
async def test_where_it_cannot_be_done_nothing_runs(project, arguments, options, reason):
    [result], _ = await results_of(before("touch ran", **arguments), **options)
    assert result.is_error and reason in result.text and not (project / "ran").exists()


async def test_failures_after_a_change_are_compared_once_without_it(project, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=":")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    write(project / "value.py", "X = 1\n")
    tests = "def test_old():\n    assert 0\n\ndef test_new():\n    assert value.X == 1\n"
    write(project / "test_it.py", f"import value\n\n{tests}")
    check = now("python -m pytest -q && touch published")
    provider = ScriptedProvider([check, [now("echo X = 22 > value.py"), check], check, "Done."])
    async with open_app(provider=provider) as app:
        await app.prompt("go")
    notes = [request.messages[-1].text for request in provider.requests[1:]]
    assert ["without this turn's changes" in note for note in notes] == [False, True, False]
    assert notes[1].startswith("<note>1 of the failures")
    assert notes[1].endswith("too: test_it.py::test_old.</note>")


async def test_old_failures_that_the_filter_would_leave_out_count(project):
    lines = (f"FAILED test_a.py::test_{number} - assert {number} == 0\n" for number in range(900))
    write(project / "log", "".join(lines))
    write(project / "pytest", "#!/bin/sh\ncat log; exit 1\n").chmod(0o755)
    provider = ScriptedProvider([put("a.c", "int new;\n"), now("./pytest"), "Done.", "Done."])
    async with open_app(provider=provider) as app:
        await app.prompt("go")
    assert provider.requests[2].messages[-1].text.startswith("<note>All of the failures")
