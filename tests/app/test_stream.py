"""`stream`: a command, and its turn's events until that ends or needs the user."""

import asyncio

import pytest

from oven.testing import ScriptedProvider, call
from oven_app import (
    Asked,
    CommandError,
    Completed,
    OvenError,
    Prompt,
    Respond,
    TextDelta,
    open_app,
    open_blocking_app,
    tool,
)
from oven_app.aio import open_asyncio_app
from tests.app.features.served import settings_for
from tests.helpers import until
from tests.servers import Cut, ModelServer, Refuse, Say

pytestmark = pytest.mark.usefixtures("project")


@tool("external")
def pay() -> str:
    return "paid"


def options(*script, **others):
    model = ScriptedProvider(script)
    return {"provider": model, "tools": [pay], "builtins": False, "attended": True, **others}


async def streamed(app, command):
    return [event async for event in app.stream(command, TextDelta)]


async def pay_by_streams(app):
    [asked] = await streamed(app, Prompt("go"))
    said, end = await streamed(app, answer := Respond(asked.request.id))
    assert (said.text, type(end)) == ("Paid.", Completed)
    with pytest.raises(CommandError, match="not waiting"):
        await streamed(app, answer)


async def test_it_stops_at_a_request_and_the_answer_streams_the_rest():
    async with open_app(**options(call("pay"), "Paid.")) as app:
        await pay_by_streams(app)
    with pytest.raises(CommandError, match="closed"):
        await streamed(app, Prompt("late"))


def test_from_asyncio():
    async def main():
        async with open_asyncio_app(**options(call("pay"), "Paid.")) as app:
            await pay_by_streams(app)
        with pytest.raises(CommandError, match="closed"):
            await streamed(app, Prompt("late"))

    asyncio.run(main())


def test_it_goes_past_a_request_that_on_request_answers():
    with open_blocking_app(**options(call("pay"), "Paid.", on_request=lambda _: True)) as app:
        kinds = [type(event) for event in app.stream(Prompt("go"), TextDelta)]
        assert kinds == [Asked, TextDelta, Completed]
        with pytest.raises(CommandError, match="empty"):
            list(app.stream(Prompt("")))


async def test_it_has_nothing_of_the_turn_before_its_own():
    async with open_app(**options("one", "two")) as app:
        await app.send(Prompt("1"))
        said, end = await streamed(app, Prompt("2"))
    assert said.text == end.result.text == "two"


async def test_a_prompt_behind_a_request_does_not_wait_in_silence():
    async with open_app(**options(call("pay"))) as app:
        await app.send(Prompt("1"))
        request = (await until(app, lambda state: state.request)).request
        assert [event.request for event in await streamed(app, Prompt("2"))] == [request]


async def test_the_text_has_a_paragraph_for_each_reply_of_the_main_agent():
    script = [["Asking.", call("task", prompt="look", description="look")], "Found it.", "Done."]
    async with open_app(provider=ScriptedProvider(script)) as app:
        assert "".join([text async for text in app.stream_text("go")]) == "Asking.\n\nDone."


def test_the_text_stops_at_a_request_also_from_asyncio():
    async def main():
        async with open_asyncio_app(**options(call("pay"), "Paid.")) as app:
            assert [text async for text in app.stream_text("go")] == []
            answer = Respond(app.state.request.id)
            assert "".join([text async for text in app.stream_text(answer)]) == "Paid."

    asyncio.run(main())


@pytest.mark.parametrize(
    ("retry", "expected"),
    [("One two three.", "One two three."), ("One more.", "One two\n\nOne more.")],
)
def test_the_text_of_a_broken_stream_is_not_repeated_and_a_failure_raises(retry, expected):
    script = [
        Cut(Say("One two", delta_size=2), after=-3),
        Say(retry, delta_size=3),
        Refuse(403, "banned"),
    ]
    with (
        ModelServer(script) as server,
        open_blocking_app(builtins=False, **settings_for(server)) as app,
    ):
        assert "".join(app.stream_text("go")) == expected
        with pytest.raises(OvenError, match="banned"):
            list(app.stream_text("again"))


def test_a_reply_that_is_cut_at_the_output_limit_goes_on_in_the_same_word():
    with (
        ModelServer([Say("Hello wor", finish="length"), "ld."]) as server,
        open_blocking_app(builtins=False, **settings_for(server)) as app,
    ):
        assert "".join(app.stream_text("go")) == "Hello world."
