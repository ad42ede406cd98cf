import itertools

import pytest

from oven import Capability, ToolError, tool
from oven.testing import ScriptedProvider, call
from oven_app import open_app
from tests.helpers import results, write

CHECK = call("check")

pytestmark = pytest.mark.usefixtures("project")


def tools():
    clock = itertools.count()

    @tool(Capability.READ)
    async def check(command: str = "") -> str:
        raise ToolError(f"1 failed in 0.{next(clock)}s")

    return [check]


async def run(script, **settings):
    provider = ScriptedProvider(script)
    async with open_app(provider=provider, tools=tools(), **settings) as app:
        result = await app.prompt("Go.")
    told = ["keeps failing" in repr(request.messages) for request in provider.requests]
    return result, told


@pytest.mark.parametrize(
    "reply",
    [CHECK, [CHECK] * 6, call("no_such_tool"), call("file_read"), call("web_fetch", url="x")],
    ids=["failing", "several at once", "unknown", "bad arguments", "denied"],
)
async def test_a_model_that_repeats_a_failing_call_is_told_and_then_stopped(reply):
    result, told = await run(lambda request: reply)
    assert (result.status, result.limit_reached) == ("failed", True)
    assert told == [False, False, False, True, True]


@pytest.mark.parametrize("between", [call("file_read", path="a"), call("file_read", path="gone")])
async def test_another_repeated_call_in_between_does_not_hide_the_loop(project, between):
    write(project / "a", "text")
    result, told = await run([CHECK, between] * 20)
    assert result.limit_reached and len(told) < 14


async def test_a_model_that_changes_course_goes_on():
    result, told = await run([*[CHECK] * 4, call("check", command="other"), CHECK, "Done."])
    assert result.status == "completed" and told[-1]


async def test_the_same_failing_test_with_edits_in_between_is_left_alone(project):
    edits = [call("file_write", path=f"f{n % 3}", content=f"try {n}") for n in range(30)]
    script = [line for edit in edits for line in (edit, CHECK)]
    result, told = await run([*script, "Done."], no_session=True)
    assert result.status == "completed" and not any(told)


async def test_polling_a_job_is_left_alone():
    start = call("bash", command="sleep 600", background=True)
    result, told = await run([start, *[call("job", name="bash-1")] * 30, "Done."], mode="auto")
    assert result.status == "completed" and not any(told)


async def test_a_call_that_waits_before_it_fails_gets_ten_times_the_tries():
    result, told = await run(lambda request: call("check", command="sleep 5; ./is-it-up"))
    assert result.limit_reached and (told.index(True), len(told)) == (30, 50)


async def test_the_count_starts_again_when_the_user_speaks():
    provider = ScriptedProvider([*[CHECK] * 5, *[CHECK] * 4, "Done."])
    async with open_app(provider=provider, tools=tools()) as app:
        assert (await app.prompt("Go.")).limit_reached
        assert (await app.prompt("Try again.")).status == "completed"


async def test_a_looping_subagent_ends_alone_and_its_parent_learns_why():
    provider = ScriptedProvider([call("task", description="d", prompt="p"), *[CHECK] * 5, "Done."])
    async with open_app(provider=provider, tools=tools()) as app:
        assert (await app.prompt("Go.")).status == "completed"
    assert "kept repeating" in results(provider.requests[-1])[0].text
