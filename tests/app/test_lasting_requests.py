"""A turn that waits for the user goes on in a later app. `tests/campaign` kills real processes."""

from contextlib import asynccontextmanager
from dataclasses import dataclass

import pytest
import trio

from oven import Usage
from oven.testing import ScriptedProvider, call
from oven_app import (
    AssistantMessage,
    CallStarted,
    Cancel,
    Check,
    CommandError,
    Compact,
    ConfigError,
    GetHistory,
    Mode,
    Phase,
    Prompt,
    Question,
    Respond,
    Resume,
    SessionInUse,
    SetMode,
    Shutdown,
    Slash,
    ToolContext,
    ToolResult,
    Undo,
    open_app,
    tool,
)
from oven_app.sessions import keys
from oven_app.sessions.memory import MemoryStore
from tests.helpers import results, texts, until, write

pytestmark = pytest.mark.usefixtures("project")


class Shop:
    """Opens one session again and again, with tools that say when they ran."""

    def __init__(self, home):
        self.ran, self._sessions = [], home / ".oven/sessions"

        @tool("external", exclusive=False)
        async def refund(order: str) -> str:
            self.ran.append(f"refund {order}")
            return "refunded"

        @tool("read")
        async def look(at: str) -> str:
            self.ran.append(f"look {at}")
            if at == "slowly":
                await trio.sleep_forever()
            await trio.sleep(0.1 if at == "length" else 0)
            return f"saw {at}"

        @tool("read", exclusive=True)
        async def mail() -> str:
            self.ran.append("mail")
            return "sent"

        @tool("read")
        async def confirm(context: ToolContext) -> str:
            self.ran.append("confirm")
            return (await context.ask(Question("Sure?"))).text

        self._tools = [refund, look, mail, confirm]

    @asynccontextmanager
    async def open(self, *script, **options):
        self.model = ScriptedProvider(script)
        options = {"session_key": "ann", "attended": True, **options}
        async with open_app(provider=self.model, tools=self._tools, **options) as app:
            yield app

    async def leave_waiting(self, *script, schema=None, when=lambda: True, killed=False, **options):
        async with self.open(*script, **options) as app:
            await app.send(Prompt("go", schema=schema))
            request = (await until(app, lambda state: state.request)).request
            while not when():
                await trio.sleep(0.001)
            on_disk = {path: path.read_bytes() for path in self._sessions.rglob("*.jsonl")}
            await app.send(Shutdown())
        for path, data in on_disk.items() if killed else ():
            path.write_bytes(data)
        return request

    def has_saved(self, text):
        return any(text.encode() in path.read_bytes() for path in self._sessions.rglob("*.jsonl"))

    def results(self):
        return [result.text for result in results(self.model.requests[-1])]


@pytest.fixture
def shop(home):
    return Shop(home)


REFUND = call("refund", order="1")
MANY = [call("look", at="slowly"), REFUND, call("look", at="stock")]


@pytest.mark.parametrize("killed", [False, True])
async def test_each_call_of_the_reply_runs_at_most_once(shop, killed):
    calls = [call("look", at="order"), call("mail"), *MANY]
    asked = await shop.leave_waiting(calls, when=lambda: shop.has_saved("saw stock"), killed=killed)
    before, shop.ran[:] = sorted(shop.ran), []
    assert before == ["look order", "look slowly", "look stock", "mail"]
    async with shop.open("Done.") as app:
        assert (app.state.request.id, app.state.phase, shop.ran) == (asked.id, Phase.IDLE, [])
        result = await app.run(Resume(Respond(asked.id)))
        with pytest.raises(CommandError, match="not waiting"):
            await app.send(Respond(asked.id))
    assert (result.status, result.text, shop.ran) == ("completed", "Done.", ["refund 1"])
    first, second, slow, *rest = shop.results()
    assert [first, second, *rest] == ["saw order", "sent", "refunded", "saw stock"]
    assert "outcome unknown" in slow
    async with shop.open() as app:
        assert app.state.request is None


async def test_leaving_the_block_lets_the_calls_beside_the_request_finish(shop):
    async with shop.open([call("look", at="length"), REFUND, call("mail")]) as app:
        await app.send(Prompt("go"))
        asked = (await until(app, lambda state: state.request)).request
    async with shop.open("Done.") as app:
        await app.run(Resume(Respond(asked.id)))
    assert shop.results() == ["saw length", "refunded", "sent"]


async def test_calls_that_had_not_begun_run_and_can_wait_again(shop):
    first = await shop.leave_waiting([REFUND, call("mail"), call("refund", order="2")])
    async with shop.open() as app:
        await app.send(Respond(first.id))
        second = (await until(app, lambda state: state.request)).request
    async with shop.open("Done.") as app:
        await app.run(Resume(Respond(second.id, False, "Too late.")))
    assert shop.ran == ["refund 1", "mail"]
    assert shop.results() == ["refunded", "sent", "Denied. The user said no. Too late."]


@pytest.mark.parametrize(
    ("allow", "rules"), [(True, {"deny": ["refund"]}), (False, {"mode": "auto"})]
)
async def test_a_new_rule_or_the_answer_can_each_refuse(shop, allow, rules):
    asked = await shop.leave_waiting(REFUND)
    async with shop.open("Done.", **rules) as app:
        result = await app.run(Resume(Respond(asked.id, allow)))
    assert (shop.ran, len(result.denials)) == ([], 1)


async def test_a_yes_does_not_cover_a_change_that_was_not_shown(shop, tmp_path):
    (outside := tmp_path / "notes.txt").write_text("one\n")
    edit = call("file_edit", path=str(outside), old_string="one", new_string="two")
    asked = await shop.leave_waiting(edit)
    outside.write_text("zero\none\n")
    async with shop.open("Done.") as app:
        await app.send(Respond(asked.id))
        again = (await until(app, lambda state: state.request)).request
        assert again.id != asked.id and "zero" in again.diff
        await app.run(Resume(Respond(again.id)))
    assert outside.read_text() == "zero\ntwo\n"


@pytest.mark.parametrize("cancels", [False, True])
async def test_a_cancel_or_a_new_prompt_ends_the_wait_and_keeps_the_results(shop, cancels):
    await shop.leave_waiting(MANY, when=lambda: shop.has_saved("saw stock"))
    if cancels:
        async with shop.open() as app:
            await app.send(Cancel())
    async with shop.open("Fine.") as app:
        assert (app.state.request is None) == cancels
        await app.prompt("never mind")
        assert app.state.request is None
        shown = [each for each in await app.send(GetHistory()) if isinstance(each, ToolResult)]
    assert shop.results()[1:] == ["Cancelled before it ran.", "saw stock"]
    assert shown[1].details == {"cancelled": True}  # by which front ends know it from a failure


async def test_a_summary_has_the_results_that_were_kept(shop):
    await shop.leave_waiting(call("mail"), MANY, when=lambda: shop.has_saved("saw stock"))
    async with shop.open("A summary.") as app:
        await app.send(Compact())
        assert "saw stock" in (await texts(app))[0] and app.state.request is None


async def test_a_request_that_was_cancelled_undone_or_forked_does_not_come_back(shop):
    async with shop.open(REFUND) as app:
        await app.send(Prompt("go"))
        await until(app, lambda state: state.request)
        await app.send(Cancel())
    async with shop.open() as app:
        assert app.state.request is None
    await shop.leave_waiting(REFUND)
    async with shop.open(session_key=None, session="ann", fork=True) as app:
        assert app.state.request is None
    async with shop.open() as app:
        await app.send(Undo())
        assert app.state.request is None


@dataclass
class Total:
    cents: int

    def __post_init__(self):
        if self.cents < 0:
            raise ValueError("cents cannot be negative")


async def test_the_turn_keeps_its_schema(shop):
    asked = await shop.leave_waiting(REFUND, schema=Total)
    async with shop.open("Done.", '{"cents": 5}') as app:
        assert (await app.run(Resume(Respond(asked.id)))).output == {"cents": 5}


async def test_the_type_that_is_named_again_validates_the_answer(shop):
    asked = await shop.leave_waiting(REFUND, schema=Total)
    async with shop.open('{"cents": -5}', '{"cents": 5}') as app:
        assert (await app.resume(Respond(asked.id), output=Total)).output == Total(5)


async def test_the_turn_keeps_its_steps_and_the_question_of_going_on_lasts_too(shop):
    asked = await shop.leave_waiting(call("mail"), REFUND, max_steps=2)
    async with shop.open() as app:
        await app.send(Respond(asked.id))
        asked = (await until(app, lambda state: state.request)).request
    assert asked.reason == "This turn has taken 2 steps."
    async with shop.open(call("mail"), "Done.") as app:
        assert (await app.run(Resume(Respond(asked.id)))).status == "completed"


@pytest.mark.parametrize("disabled", [[], ["undo"]])
async def test_the_turn_keeps_its_changes(shop, disabled):
    writing = call("file_write", path="notes.txt", content="x")
    asked = await shop.leave_waiting(writing, REFUND, disabled=disabled)
    async with shop.open("Done.", disabled=disabled) as app:
        result = await app.resume(Respond(asked.id, allow=False))
    assert [(change.path, change.kind) for change in result.changes] == [("notes.txt", "added")]


CHECK = call("bash", command="make test")
EDIT = call("file_write", path="a.py", content="x = 1")


@pytest.mark.parametrize(
    ("disabled", "before", "after", "is_stale"),
    [
        ([], [CHECK, EDIT], [], True),
        (["undo"], [EDIT, CHECK], [], False),
        (["undo"], [EDIT, CHECK], [EDIT], True),
    ],
)
async def test_the_turn_keeps_its_checks(shop, project, disabled, before, after, is_stale):
    write(project / "Makefile", "test:\n\t@echo 1 passed")
    options = {"disabled": disabled, "mode": "auto", "ask": ["refund"]}
    asked = await shop.leave_waiting(*before, REFUND, killed=True, **options)
    async with shop.open(*after, "Done.", "Done.", **options) as app:
        result = await app.resume(Respond(asked.id, allow=False))
    assert result.checks == (Check("make test", "passed", stale=is_stale),)
    assert [change.path for change in result.changes] == ["a.py"]


async def test_the_turn_keeps_what_a_command_did_while_the_request_waited(shop, project):
    write(project / "Makefile", "test:\n\t@echo x > a.py; echo 1 passed")
    options = {"mode": "auto", "ask": ["refund"]}
    script = [[call("task", prompt="check", description="check"), REFUND], CHECK, "Checked."]
    asked = await shop.leave_waiting(*script, when=lambda: shop.has_saved("turn_kept"), **options)
    async with shop.open("Done.", **options) as app:
        result = await app.resume(Respond(asked.id, allow=False))
    assert result.checks == (Check("make test", "passed"),)
    assert [change.path for change in result.changes] == ["a.py"]


@pytest.mark.parametrize("builtins", [False, True])
async def test_one_users_always_is_no_answer_for_another(shop, builtins):
    asked = await shop.leave_waiting(REFUND, builtins=builtins)
    async with shop.open("Done.", builtins=builtins) as app:
        await app.resume(Respond(asked.id, always=True))
    for key in ("ann", "bob", None):
        shop.ran.clear()
        options = {"session_key": key, "attended": False, "builtins": builtins}
        async with shop.open(REFUND, "Done.", **options) as app:
            await app.prompt("again")
        assert shop.ran == (["refund 1"] if key == "ann" else [])


async def test_the_rules_saved_for_the_workspace_hold_for_every_key(shop):
    async with shop.open(session_key=None) as app:
        await app.send(Slash("permissions", "deny refund"))
    for key in ("ann", "bob"):
        async with shop.open(REFUND, "Done.", session_key=key) as app:
            await app.send(Slash("permissions", "allow refund"))
            assert len((await app.prompt("go")).denials) == 1


async def test_the_turn_keeps_its_budget(shop):
    def costly(part):
        return AssistantMessage((part,), usage=Usage(1, 1, cost=0.6))

    asked = await shop.leave_waiting(costly(REFUND), budget=1)
    async with shop.open(costly(call("mail")), "Done.") as app:
        result = await app.run(Resume(Respond(asked.id)))
    assert result.limit_reached and result.usage.cost == 1.2


async def test_a_plan_keeps_its_mode_and_the_answers_so_far(shop):
    asked = await shop.leave_waiting(call("plan_submit", plan="1. Do it"), mode="plan")
    async with shop.open() as app:
        assert app.state.mode is Mode.PLAN
        await app.send(Respond(asked.id, text="Revise"))
        asked = (await until(app, lambda state: state.request)).request
    async with shop.open(call("ask_user", question="Tabs?")) as app:
        await app.send(Respond(asked.id, text="Add tests."))
        await until(app, lambda state: state.request)
    async with shop.open("Done.", on_request=lambda request: f"{request.text} No.") as app:
        await app.send(SetMode(Mode.AGENT))
        await app.run(Resume())
    assert shop.results() == ["Not approved. Revise and submit again: Add tests.", "Tabs? No."]


async def test_a_tool_that_asked_while_it_ran_is_not_run_again(shop):
    await shop.leave_waiting(call("confirm"), killed=True)
    async with shop.open("Fine.") as app:
        assert app.state.request is None
        with pytest.raises(CommandError, match="No turn"):
            await app.send(Resume())
        await app.prompt("and now?")
    assert shop.ran == ["confirm"] and "outcome unknown" in shop.results()[0]


async def test_an_app_that_takes_no_answers_says_so_and_leaves_the_request(shop):
    asked = await shop.leave_waiting(REFUND)
    async with shop.open(attended=False) as app:
        with pytest.raises(CommandError, match="attended=True"):
            await app.send(Respond(asked.id))
        assert app.state.request.id == asked.id


KEYS = ["ann@example.com", "Ann@example.com", "ann", "../a/b\0", "é\ud800" * 500]


@pytest.mark.parametrize("store", [None, MemoryStore])
async def test_each_key_has_a_session_of_its_own(store):
    options = {"store": store and store(), "builtins": False}
    for visit in (1, 2):
        for key in KEYS:
            model = ScriptedProvider("Hello.")
            async with open_app(session_key=key, provider=model, **options) as app:
                await app.prompt("ann")  # also the title, which must not count as a key
            typed = [message for message in model.requests[0].messages if message.text == "ann"]
            assert len(typed) == visit


@pytest.mark.parametrize("store", [None, MemoryStore])
async def test_a_key_is_held_before_its_first_prompt(store, home, monkeypatch):
    monkeypatch.setattr(keys, "WAIT_SECONDS", 0)
    options = {"session_key": "ann", "store": store and store(), "builtins": False}
    for other_folder in (".", home):
        async with open_app(**options):
            with pytest.raises(SessionInUse):
                async with open_app(cwd=other_folder, **options):
                    pass
    assert list(home.glob(".oven/sessions/*/*")) == []


async def test_apps_of_one_key_take_turns():
    model = ScriptedProvider(["Hello."] * 3)

    async def visit():
        async with open_app(session_key="ann", provider=model, builtins=False) as app:
            await app.prompt("hi")

    async with trio.open_nursery() as nursery:
        for _ in range(3):
            nursery.start_soon(visit)
    assert [len(request.messages) for request in model.requests] == [1, 3, 5]


async def test_a_wait_for_a_key_can_be_cancelled(shop):
    async with shop.open():
        with trio.CancelScope() as scope:
            async with shop.open(extensions=[lambda api: scope.cancel()]):
                pytest.fail("The session is held.")
    assert scope.cancelled_caught


async def test_a_cancelled_wait_leaves_the_request_of_a_session_with_a_key(shop):
    async with shop.open(REFUND, "Done.") as app:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(app.prompt, "go")
            asked = (await until(app, lambda state: state.request)).request
            nursery.cancel_scope.cancel()
        await until(app, lambda state: state.phase is Phase.IDLE)
        assert (await app.resume(Respond(asked.id))).text == "Done."
    assert shop.ran == ["refund 1"]


async def test_an_approved_call_finishes_when_its_client_leaves(shop):
    asked = await shop.leave_waiting(call("look", at="length"), ask=["look"])
    with trio.CancelScope() as handler:
        async with shop.open() as app:
            async for _ in app.stream(Respond(asked.id), CallStarted):
                handler.cancel()
    async with shop.open("Yes.") as app:
        await app.prompt("did you?")
    assert (shop.ran, shop.results()) == (["look length"], ["saw length"])


async def test_no_question_of_trust_hides_the_request(shop, project):
    asked = await shop.leave_waiting(REFUND)
    write(project / ".oven/config.toml", 'allow = ["bash"]')
    async with shop.open("Done.") as app:
        await until(app, lambda state: state.warnings or state.request.id != asked.id)
        assert app.state.request.id == asked.id and "/trust" in app.state.warnings[0]
        assert (await app.resume(Respond(asked.id))).text == "Done."


@pytest.mark.parametrize("options", [{"session_key": ""}, {"session_key": "a", "fork": True}])
async def test_a_key_that_cannot_be_used_is_refused(options):
    with pytest.raises(ConfigError, match="session_key"):
        async with open_app(**options):
            pass
