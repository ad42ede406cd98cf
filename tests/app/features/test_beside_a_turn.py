"""`/btw`, and moving a command to the background."""

import pytest

from oven import AssistantMessage, Usage
from oven.testing import ScriptedProvider, call
from oven_app import CommandError, MoveToBackground, OutputDelta, Prompt, Slash, Text, open_app
from tests.helpers import texts, until, write

pytestmark = pytest.mark.usefixtures("project")


async def test_a_side_question_runs_no_tool_and_is_paid_for_but_not_kept(project):
    paid = AssistantMessage((Text("Because."),), usage=Usage(input=700, cost=0.5))
    model = ScriptedProvider(["ok", call("file_write", path="new", content=""), paid])
    async with open_app(provider=model) as app:
        await app.prompt("start")
        history, spent = await texts(app), app.state.usage.input
        assert (await app.send(Slash("btw", "why?"))).data == "Because."
        assert await texts(app) == history
        with pytest.raises(CommandError, match="Add the question"):
            await app.send(Slash("btw"))
    assert not (project / "new").exists()
    async with open_app(continue_latest=True) as app:
        assert await texts(app) == history
        assert app.state.usage.input >= spent + 700


@pytest.mark.parametrize("mode", ["agent", "auto"])
async def test_a_moved_command_keeps_all_of_its_output_and_its_exit_code(project, mode):
    command = "echo before; until [ -e go ]; do sleep 0.02; done; echo after; exit 3"
    script = [call("bash", command=command), call("job", name="bash-1", action="await"), "ok"]
    async with open_app(provider=ScriptedProvider(script), mode=mode) as app:
        with pytest.raises(CommandError, match="No command is running"):
            await app.send(MoveToBackground())
        printed = app.subscribe(OutputDelta)
        await app.send(Prompt("go"))
        await printed.next_batch()
        await app.send(MoveToBackground())
        await until(app, lambda state: "jobs" in state.slices)
        write(project / "go", "")
        await until(app, lambda state: state.phase == "idle")
        said = await texts(app)
    assert any(text.startswith("before\n") and "bash-1" in text for text in said)
    assert "after\n[bash-1: exit code 3]" in said
