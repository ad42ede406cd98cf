"""Plan mode and its checklist."""

import pytest
import trio

from oven.testing import ScriptedProvider, call
from oven_app import (
    Answer,
    Compact,
    GetHistory,
    Mode,
    Phase,
    Prompt,
    Row,
    SetMode,
    Slash,
    Undo,
    open_app,
)
from tests.helpers import results, until

pytestmark = pytest.mark.usefixtures("project")

SUBMIT = call("plan_submit", plan="1. Write it")
WRITE = call("file_write", path="new.txt", content="x")


def todos(*statuses):
    items = [{"content": f"step {n}", "status": status} for n, status in enumerate(statuses, 1)]
    return call("todo_write", todos=items)


def tool_names(request):
    return {spec.name for spec in request.tools}


def rows(app):
    return app.state.panels["plan"].rows if "plan" in app.state.panels else ()


async def test_nothing_changes_until_the_user_approves(project):
    asked = []

    def approve(question):
        asked.append((question.body, (project / "new.txt").exists()))
        return "Approve"

    script = [WRITE, todos("pending"), SUBMIT, WRITE, todos("completed"), "done", WRITE, "no"]
    provider = ScriptedProvider(script)
    async with open_app(provider=provider, on_request=approve) as app:
        first = await app.run(Slash("plan", "add a file"))
        assert rows(app) == (Row("step 1", "completed"),)
        assert app.state.mode is Mode.AGENT
        second = await app.prompt("another one")
        assert rows(app) == ()

    assert asked == [("1. Write it", False)]
    assert (project / "new.txt").exists()
    assert ["file_write" in tool_names(request) for request in provider.requests[2:4]] == [0, 1]
    assert (len(first.denials), len(second.denials)) == (1, 0)


@pytest.mark.parametrize(
    ("steps", "mode"), [([], Mode.AGENT), ([todos("completed", "pending")], Mode.PLAN)]
)
async def test_the_checklist_says_when_a_plan_is_done_or_else_the_turn_does(steps, mode):
    provider = ScriptedProvider([SUBMIT, *steps, "ok"])
    async with open_app(provider=provider, mode="plan", on_request=lambda _: True) as app:
        await app.prompt("go")
        assert app.state.mode is mode


@pytest.mark.parametrize(
    ("answers", "told", "items_left"),
    [
        (["use a class"], "use a class", 1),
        (["Revise", "less code"], "less code", 1),
        ([Answer(False, "too risky")], "too risky", 1),
        (["Drop"], "dropped", 0),
        ([False], "dropped", 0),
    ],
)
async def test_any_other_answer_leaves_it_read_only(project, answers, told, items_left):
    provider, remaining = ScriptedProvider([todos("pending"), SUBMIT, WRITE, "ok"]), iter(answers)
    async with open_app(
        provider=provider, mode="plan", on_request=lambda _: next(remaining)
    ) as app:
        await app.prompt("go")
        assert len(rows(app)) == items_left
    assert told in results(provider.requests[2])[-1].text
    assert not (project / "new.txt").exists()


async def test_with_nobody_to_approve_the_plan_is_the_answer(project):
    provider = ScriptedProvider([SUBMIT, WRITE, "The plan."])
    async with open_app(provider=provider, mode="plan") as app:
        assert (await app.prompt("go")).text == "The plan."
    assert "answer with the plan" in provider.requests[0].system
    assert not (project / "new.txt").exists()


@pytest.mark.parametrize(
    "invalid", [todos("in_progress", "in_progress"), todos(*["pending"] * 41), todos("later")]
)
async def test_an_invalid_list_is_rejected_and_the_old_one_stays(invalid):
    provider = ScriptedProvider([todos("pending"), invalid, "ok"])
    async with open_app(provider=provider, mode="plan") as app:
        await app.prompt("go")
        assert rows(app) == (Row("step 1", "pending"),)
    assert results(provider.requests[2])[-1].is_error


async def test_leaving_withdraws_the_instructions_and_the_tool_but_not_the_list():
    provider = ScriptedProvider([todos("pending"), "ok", todos("completed"), "ok"])
    async with open_app(provider=provider, mode="plan") as app:
        await app.prompt("plan")
        await app.send(SetMode(Mode.AGENT))
        await app.prompt("go")
        assert rows(app) == (Row("step 1", "pending"),)

    before, after = provider.requests[1:3]
    notes = "\n".join(message.text for message in after.messages[len(before.messages) :])
    assert "todo_write" in tool_names(before) - tool_names(after)
    assert "'plan' of your instructions no longer applies" in notes
    assert "- [pending] step 1" in notes


async def test_the_list_and_the_plan_survive_compaction_and_the_list_a_restart_and_rewinds():
    script = [
        todos("pending"),
        "ok",
        SUBMIT,
        todos("in_progress", "pending"),
        "ok",
        "summary",
        "ok",
    ]
    provider = ScriptedProvider(script)
    async with open_app(provider=provider, mode="plan", on_request=lambda _: True) as app:
        await app.prompt("first")
        await app.prompt("second")
        await app.send(Compact())
        await app.prompt("third")
    seen = "\n".join(message.text for message in provider.requests[-1].messages)
    assert "- [in_progress] step 1\n- [pending] step 2" in seen
    assert "1. Write it" in seen

    async with open_app(continue_latest=True) as app:
        assert len(rows(app)) == 2
        await app.send(Undo())
        await app.send(Undo())
        assert rows(app) == (Row("step 1", "pending"),)


@pytest.mark.parametrize("moment", ["after_reply", "before_finish", "after_turn"])
async def test_a_request_that_comes_while_a_turn_ends_is_planned(project, moment):
    reached, released = trio.Event(), trio.Event()

    async def hold(*arguments):
        reached.set()
        await released.wait()
        return arguments[-1] if moment == "after_reply" else None

    provider = ScriptedProvider(["first", WRITE, "the plan"])
    extensions = [lambda api: getattr(api, moment)(hold)]
    async with open_app(provider=provider, extensions=extensions) as app:
        await app.send(Prompt("earlier"))
        await reached.wait()
        await app.send(Slash("plan", "add a file"))
        released.set()
        await until(app, lambda state: state.phase is Phase.IDLE and not state.queue)
        history = await app.send(GetHistory())

    said = [message.text for message in history]
    assert said.index("first") < said.index("add a file") < said.index("the plan")
    assert not (project / "new.txt").exists()
