from functools import partial

import pytest
import trio

from oven.testing import call
from oven_app import ConfigError
from tests.helpers import eventually, results_of, write

run = partial(results_of, mode="auto")


async def test_a_formatter_gets_any_file_name_as_text_and_any_size_of_content(project):
    name = "a $(touch oops) 'b'.txt"
    hook = {"on": "after_call", "tools": ["file_*"], "run": 'echo tidy > "$OVEN_PATH"'}
    await run(call("file_write", path=name, content="x\n" * 200_000), hooks=[hook])
    assert {path.name: path.read_text() for path in project.iterdir()} == {name: "tidy\n"}


async def test_the_model_reads_a_failing_check_and_a_failed_call_runs_none(project):
    hook = {"on": "after_call", "run": "echo line too long; exit 1"}
    calls = call("file_write", path="a", content="x"), call("file_read", path="gone")
    [written, missing], _ = await run(*calls, hooks=[hook])
    assert not written.is_error and "line too long" in written.text
    assert "line too long" not in missing.text


async def test_a_long_failing_check_keeps_its_cause(project):
    hook = {"on": "after_call", "run": "seq 9000; echo a.py:3: error: no vat; seq 9000; exit 1"}
    [written], _ = await run(call("file_write", path="a", content="x"), hooks=[hook])
    assert "error: no vat" in written.text and len(written.text) < 5_000


@pytest.mark.parametrize("guard", ["[[ $OVEN_SUBJECT != *a ]]", "no-such-guard", "sleep 600"])
async def test_a_guard_that_objects_breaks_or_hangs_blocks_the_call(project, guard):
    hook = {"on": "before_call", "tools": ["Bash"], "run": guard, "timeout": 0.2}
    calls = call("bash", command="touch a"), call("file_write", path="b", content="")
    [blocked, _], _ = await run(*calls, hooks=[hook])
    assert blocked.is_error and guard in blocked.text
    assert [path.name for path in project.iterdir()] == ["b"]


async def test_the_end_of_a_turn_and_a_request_are_announced(project):
    hooks = [
        {"on": "request", "run": 'echo "$OVEN_TEXT" > .new; mv .new asked'},
        {"on": "turn_end", "run": 'echo "$OVEN_STATUS: $OVEN_TEXT" > ended; exit 3'},
    ]

    async def answer(_):
        await trio.to_thread.run_sync(eventually, (project / "asked").exists)

    reading = call("file_read", path="../outside")
    _, [warning] = await run(reading, hooks=hooks, mode="agent", on_request=answer)
    assert (project / "asked").read_text() == "../outside\n"
    assert (project / "ended").read_text() == "completed: done\n"
    assert "Exit code 3" in warning


async def test_an_untrusted_projects_hook_does_not_run(project):
    write(project / ".oven/config.toml", '[[hooks]]\non = "turn_end"\nrun = "touch ran"')
    await run()
    assert not (project / "ran").exists()


async def test_an_unknown_moment_is_named(project):
    with pytest.raises(ConfigError, match="turn_end"):
        await run(hooks=[{"on": "stop", "run": "true"}])
