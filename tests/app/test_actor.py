"""Commands in, events and state out."""

import pytest
import trio

from oven import ProviderError
from oven.testing import ScriptedProvider, call
from oven_app import (
    Approval,
    Cancel,
    CommandError,
    Complete,
    ConfigError,
    Lagged,
    Mode,
    Notice,
    Phase,
    Prompt,
    Respond,
    SetMode,
    Shell,
    Shutdown,
    Slash,
    Steer,
    TakeBack,
    TextDelta,
    TurnEnded,
    open_app,
    parse_input,
    tool,
)
from oven_app.runtime.bus import MAX_BACKLOG_EVENTS
from tests.helpers import results, texts, until

pytestmark = pytest.mark.usefixtures("project")


class Held:
    """A scripted reply that waits to be released."""

    def __init__(self, reply):
        self.reply, self.asked, self.release = reply, trio.Event(), trio.Event()

    async def __call__(self, request):
        self.asked.set()
        await self.release.wait()
        return self.reply


@tool("external")
def deploy(target: str) -> str:
    return f"deployed {target}"


async def idle(app):
    await until(app, lambda state: state.phase is Phase.IDLE and not state.queue)


async def test_a_turn_as_events():
    provider = ScriptedProvider([call("glob", pattern="*"), "Nothing here."])
    async with open_app(provider=provider) as app:
        events = app.subscribe()
        result = await app.prompt("look around")

    assert (result.status, result.text, result.error) == ("completed", "Nothing here.", None)
    assert [event.tag async for event in events] == [
        *["turn_started", "step_started", "replied", "call_started", "call_ended"],
        *["step_started", "text_delta", "replied", "completed"],
    ]


async def test_prompts_queue_in_order_and_can_be_taken_back():
    first = Held("one")
    async with open_app(provider=ScriptedProvider([first, "two", "four"])) as app:
        for text in ("1", "2", "3"):
            await app.send(Prompt(text))
        assert [item.text for item in app.state.queue] == ["2", "3"]
        assert (await app.send(TakeBack())).draft == "3"
        await app.send(Prompt("4"))
        first.release.set()
        await idle(app)
        assert await texts(app) == ["1", "one", "2", "two", "4", "four"]


@pytest.mark.parametrize("reply", [call("glob", pattern="*"), "I am done"])
async def test_steering_joins_the_turn_at_its_next_step(reply):
    first = Held(reply)
    provider = ScriptedProvider([first, "noted"])
    async with open_app(provider=provider) as app:
        ends = app.subscribe(TurnEnded)
        await app.send(Prompt("go"))
        await first.asked.wait()
        await app.send(Steer("use tabs"))
        first.release.set()
        await idle(app)

    assert provider.requests[1].messages[-1].text == "use tabs"
    assert [end.result.text async for end in ends] == ["noted"]


async def test_steering_that_wants_its_own_schema_waits_for_its_own_turn():
    first = Held("one")
    async with open_app(provider=ScriptedProvider([first, "7"])) as app:
        ends = app.subscribe(TurnEnded)
        await app.send(Prompt("go"))
        await app.send(Steer("count", schema={"type": "integer"}))
        first.release.set()
        await idle(app)
    assert [end.result.output async for end in ends] == [None, 7]


async def test_cancel_keeps_the_text_so_far_and_runs_the_queue():
    provider = ScriptedProvider(["partial " + "word " * 10_000, "next"], word_delay=0.001)
    async with open_app(provider=provider) as app, app.subscribe(TextDelta) as deltas:
        ends = app.subscribe(TurnEnded)
        await app.send(Prompt("1"))
        await anext(deltas)
        await app.send(Prompt("2"))
        await app.send(Cancel())
        await idle(app)
        first_words = [text.split()[0] for text in await texts(app)]

    assert first_words == ["1", "partial", "2", "next"]
    assert [end.tag async for end in ends] == ["cancelled", "completed"]


async def test_giving_up_on_a_prompt_cancels_its_turn():
    held = Held("never")
    async with open_app(provider=ScriptedProvider([held, "fine"])) as app:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(app.prompt, "slow")
            await held.asked.wait()
            nursery.cancel_scope.cancel()
        assert (await app.prompt("quick")).text == "fine"


async def test_an_answer_fits_no_request_of_a_new_or_reopened_session():
    old_ids = []

    async def refuses_old_answers(app):
        await app.send(Prompt("ship"))
        request = (await until(app, lambda state: state.request)).request
        for old in old_ids:
            with pytest.raises(CommandError, match="not waiting"):
                await app.send(Respond(old))
        old_ids.append(request.id)
        await app.send(Respond(request.id, allow=False))
        await idle(app)

    provider = ScriptedProvider([call("deploy", target="a"), "ok"] * 4)
    options = {"provider": provider, "tools": [deploy], "attended": True}
    async with open_app(**options) as app:
        await refuses_old_answers(app)
        session = app.state.session_id
        for command in (Slash("new"), Slash("resume", session)):
            await app.run(command)
            await refuses_old_answers(app)
    async with open_app(session=session, **options) as app:
        await refuses_old_answers(app)
    assert all(int(float(f"{each:.14g}")) == each for each in old_ids)


async def test_requests_are_answered_by_command_one_at_a_time():
    provider = ScriptedProvider([[call("deploy", target="a"), call("deploy", target="b")], "ok"])
    async with open_app(provider=provider, tools=[deploy], attended=True) as app:
        await app.send(Prompt("ship"))
        first = (await until(app, lambda state: state.request)).request
        assert (first.tool, first.subject) == ("deploy", "a")
        await app.send(Respond(first.id))
        with pytest.raises(CommandError, match="not waiting"):
            await app.send(Respond(first.id))
        second = (await until(app, lambda state: state.request not in (None, first))).request
        await app.send(Respond(second.id, allow=False, text="Not on a Friday."))
        await idle(app)

    assert [result.text for result in results(provider.requests[1])] == [
        "deployed a",
        "Denied. The user said no. Not on a Friday.",
    ]


@pytest.mark.parametrize("on_request", [None, lambda request: "no", lambda request: 1 / 0])
async def test_only_a_yes_approves(on_request):
    provider = ScriptedProvider([call("deploy", target="a"), "ok"])
    async with open_app(provider=provider, tools=[deploy], on_request=on_request) as app:
        result = await app.prompt("ship")

    assert [(denial.tool, denial.subject) for denial in result.denials] == [("deploy", "a")]
    assert results(provider.requests[1])[0].text.startswith("Denied.")


async def test_ask_user_is_offered_only_where_someone_can_answer():
    async def offered(**options):
        provider = ScriptedProvider(["hi"])
        async with open_app(provider=provider, **options) as app:
            await app.prompt("hi")
        return {spec.name for spec in provider.requests[0].tools}

    assert "ask_user" in await offered(attended=True) - await offered()


async def test_the_step_limit_asks_whether_to_go_on():
    answers, asked = iter([True, False]), []

    def on_request(request):
        asked.append(request)
        return next(answers)

    async def echo(text: str) -> str:
        return text

    provider = ScriptedProvider(lambda request: call("echo", text=str(len(request.messages))))
    async with open_app(provider=provider, tools=[echo], max_steps=3, on_request=on_request) as app:
        result = await app.prompt("loop")

    assert (result.status, result.limit_reached) == ("failed", True)
    assert len(provider.requests) == 6
    assert [type(request) for request in asked] == [Approval, Approval]


async def test_a_change_of_mode_reaches_a_call_that_was_already_asked_for(project):
    write = Held(call("file_write", path="new.txt", content="x"))
    provider = ScriptedProvider([write, "ok"])
    async with open_app(provider=provider) as app:
        await app.send(Prompt("write"))
        await write.asked.wait()
        await app.send(SetMode(Mode.ASK))
        write.release.set()
        await idle(app)

    assert not (project / "new.txt").exists()
    assert provider.requests[1].system == provider.requests[0].system
    assert any("read-only for now" in message.text for message in provider.requests[1].messages)


async def test_the_users_own_command_runs_in_any_mode_and_the_model_sees_it():
    provider = ScriptedProvider(["ok"])
    async with open_app(provider=provider, mode="ask") as app:
        reply = await app.send(Shell("echo $((6 * 7))"))
        await app.prompt("what was that?")

    assert reply.data.text.strip() == "42"
    assert "42" in provider.requests[0].messages[0].text


async def test_slash_commands_are_listed_completed_and_suggested():
    async with open_app() as app:
        assert "/mode" in (await app.send(Slash("help"))).text
        completions = (await app.send(Complete("/mode a"))).choices
        assert [choice.value for choice in completions] == [
            "/mode ask",
            "/mode agent",
            "/mode auto",
        ]
        await app.send(parse_input("/Mode ASK"))
        assert app.state.mode is Mode.ASK
        with pytest.raises(CommandError, match="Did you mean `help`"):
            await app.send(Slash("hepl"))


@pytest.mark.parametrize(
    ("line", "command"),
    [
        ("/compact keep the API\nnotes", Slash("compact", "keep the API\nnotes")),
        ("/usr/bin is full", Prompt("/usr/bin is full")),
        ("! ls -l", Shell("ls -l")),
        ("!", Prompt("!")),
    ],
)
def test_typed_lines(line, command):
    assert parse_input(line) == command


async def test_a_failed_turn_leaves_the_app_usable():
    async with open_app(provider=ScriptedProvider([ProviderError("Bad key."), "hello"])) as app:
        failed, completed = await app.prompt("a"), await app.prompt("b")
    assert (failed.status, failed.error, completed.text) == ("failed", "Bad key.", "hello")


async def test_prompts_that_cannot_run_are_refused_and_not_saved(home):
    async with open_app() as app:
        with pytest.raises(CommandError, match="empty"):
            await app.prompt("  ")
        with pytest.raises(ConfigError, match="OVEN_BASE_URL"):
            await app.prompt("hello")
    assert not list(home.rglob("*.jsonl"))


async def test_shutdown_ends_observers_watchers_and_later_commands():
    async with open_app(provider=ScriptedProvider([Held("never")])) as app:
        ends = app.subscribe(TurnEnded)
        await app.send(Prompt("go"))
        await app.send(Shutdown())
        assert [end.tag async for end in ends] == ["cancelled"]
        assert [state.phase async for state in app.watch()][-1] is Phase.CLOSED
        with pytest.raises(CommandError, match="closed"):
            await app.prompt("more")


async def test_an_error_in_the_block_reaches_the_caller_as_it_is():
    with pytest.raises(ZeroDivisionError):
        async with open_app():
            raise ZeroDivisionError


async def test_an_observer_far_behind_is_told_what_it_missed():
    total = 2 * MAX_BACKLOG_EVENTS + 500

    def register(api):
        def flood(_):
            for number in range(total):
                api.notify(str(number))

        api.add_slash_command("flood", "", flood)

    async with open_app(extensions=[register]) as app:
        subscription = app.subscribe()
        await app.send(Slash("flood"))
    lagged, *rest = [event async for event in subscription]

    assert isinstance(lagged, Lagged)
    assert lagged.missed + len(rest) == total
    assert rest[0] == Notice(str(lagged.missed), seq=lagged.seq + 1)
