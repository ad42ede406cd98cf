import math

import pytest
import trio

from oven.events import Notice
from oven.testing import MemoryHost, Outcome, ScriptedProvider, call
from oven_app import Cancel, CommandError, Prompt, Slash, open_app
from oven_app.features.jobs import job_table
from tests.helpers import eventually, until
from tests.kernel.host.processes import alive

COMMANDS = {"serve": Outcome("listening", seconds=math.inf), "build": Outcome("built", 2, 5)}


def app_with(project, *script, **options):
    host = MemoryHost({f"{project}/": ""}, commands=COMMANDS)
    return open_app(
        cwd=project, host=host, provider=ScriptedProvider(script), mode="auto", **options
    )


def background(command):
    return call("bash", command=command, background=True)


async def test_the_user_lists_and_stops_jobs(project):
    async with app_with(project, [background("serve")] * 3, "started") as app:
        await app.prompt("go")
        assert app.state.status["jobs"] == "3 jobs"
        listing = (await app.send(Slash("jobs", "stop BASH-2"))).text
        assert (
            listing == "bash-1 (running): serve\nbash-2 (stopped): serve\nbash-3 (running): serve"
        )
        with pytest.raises(CommandError, match="/jobs stop NAME"):
            await app.send(Slash("jobs", "kill"))
        await app.send(Slash("jobs", "stop all"))
        assert "jobs" not in app.state.status


async def test_the_model_hears_once_that_a_job_ended(project, mock_clock):
    def count_notes(request):
        return str(sum("bash-1 (exit code 2)" in message.text for message in request.messages))

    async with app_with(project, background("build"), *[count_notes] * 3) as app:
        assert (await app.prompt("go")).text == "0"
        # Only now: a clock that jumps whenever the turn waits for a thread ends the job within it.
        mock_clock.autojump_threshold = 0
        await until(app, lambda state: "jobs" not in state.status)
        assert [(await app.prompt("and?")).text for _ in range(2)] == ["1", "1"]


async def test_a_cancel_leaves_jobs_running_and_says_so(project):
    async def stall(request):
        await app.send(Cancel())
        await trio.sleep_forever()

    async with (
        app_with(project, background("serve"), stall) as app,
        app.subscribe(Notice) as notices,
    ):
        await app.send(Prompt("go"))
        with trio.fail_after(60):
            assert "Still running in the background: bash-1" in (await anext(notices)).text


async def test_an_undo_leaves_jobs_running_and_says_so(project):
    async with app_with(project, background("serve"), "started") as app:
        await app.prompt("go")
        async with app.subscribe(Notice) as notices:
            await app.send(Slash("undo"))
            with trio.fail_after(30):
                assert "Still running in the background: bash-1" in (await anext(notices)).text


async def test_another_feature_can_start_a_job(project):
    def extension(api):
        job_table(api).start("watch", "the docs", lambda job: trio.sleep_forever())

    async with app_with(project, extensions=[extension]) as app:
        assert (await app.send(Slash("jobs"))).text == "watch-1 (running): the docs"


async def test_jobs_end_with_the_app(project):
    provider = ScriptedProvider([background("echo $$ > new; mv new pid; sleep 300"), "started"])
    async with open_app(cwd=project, provider=provider, mode="auto") as app:
        await app.prompt("go")
        eventually((project / "pid").exists)
        assert alive(pid := int((project / "pid").read_text()))
    assert not alive(pid)
