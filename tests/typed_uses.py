"""Right and wrong uses of the public types. It is checked, never run.

Each wrong use ignores its error, and both checkers report an `ignore` that nothing needs.
"""

# pyright: strict, reportUnnecessaryTypeIgnoreComment=true
from dataclasses import dataclass
from typing import Literal, assert_type

from oven_app import (
    Approval,
    AppState,
    Asked,
    Cancel,
    Event,
    GetHistory,
    Lagged,
    Message,
    Mode,
    Prompt,
    Reply,
    Request,
    SetMode,
    Steer,
    TextDelta,
    ToolContext,
    TurnEnded,
    TurnResult,
    open_app,
    open_blocking_app,
)
from oven_app.aio import open_asyncio_app


@dataclass
class Review:
    score: int


async def approve(request: Request) -> bool:
    return isinstance(request, Approval)


def rate(context: ToolContext[Review]) -> int:
    print(context.deps.stars)  # type: ignore[attr-defined]
    return context.deps.score


def count(request: Request) -> int:
    return request.id


async def from_trio() -> None:
    async with open_app(mode="auto", max_steps=5, deny=["bash"], on_request=approve) as app:
        result = await app.prompt("review", output=Review)
        assert_type(result.output, Review | None)
        print(result.output.score)  # type: ignore[union-attr]
        assert_type((await app.prompt("all", output=list[Review])).output, list[Review] | None)
        choice = await app.prompt("good?", output=Literal["yes", "no"])
        assert_type(choice.output, Literal["yes", "no"] | None)
        await app.prompt("review", output=Review(1))  # type: ignore[arg-type]

        assert_type((await app.resume(output=Review)).output, Review | None)
        async for streamed in app.stream(Prompt("hello"), TextDelta):
            assert_type(streamed, TextDelta | Asked | TurnEnded | Lagged)

        assert_type(await app.send(Prompt("hello")), int)
        assert_type(await app.run(Steer("hello")), TurnResult)
        assert_type(await app.run(SetMode(Mode.ASK)), Reply)
        assert_type(await app.send(Cancel()), None)
        assert_type(await app.send(GetHistory()), tuple[Message, ...])
        await app.send("hello")  # type: ignore[arg-type]

        async for anything in app.subscribe():
            assert_type(anything, Event | Lagged)
        async with app.subscribe(TextDelta) as deltas:
            async for delta in deltas:
                assert_type(delta, TextDelta | Lagged)
        async for event in app.subscribe(TextDelta, TurnEnded):
            if isinstance(event, TurnEnded):
                assert_type(event.result, TurnResult)
        app.subscribe(Review)  # type: ignore[type-var]

    open_app(modle="m")  # type: ignore[call-arg]
    open_app(mode="automatic")  # type: ignore[arg-type]
    open_app(max_steps="5")  # type: ignore[arg-type]
    open_app(deny="bash")  # type: ignore[arg-type]
    open_app(on_request=count)  # type: ignore[arg-type]


async def from_asyncio() -> None:
    async with open_asyncio_app(cwd=".", mode=Mode.AUTO, sandbox={"enabled": False}) as app:
        assert_type((await app.prompt("review", output=Review)).output, Review | None)
        assert_type(await app.send(Prompt("hello")), int)
        assert_type(await app.run(Prompt("hello")), TurnResult)
        assert_type(await anext(app.watch()), AppState)
        async with app.subscribe(TextDelta) as deltas:
            assert_type(await anext(deltas), TextDelta | Lagged)

    open_asyncio_app(modle="m")  # type: ignore[call-arg]
    open_asyncio_app(no_session="yes")  # type: ignore[arg-type]


def from_a_script() -> None:
    with open_blocking_app(model="m", budget=1) as app:
        assert_type(app.prompt("review", output=Review).output, Review | None)
        assert_type(app.send(Prompt("hello")), int)
        assert_type(app.run(Prompt("hello")), TurnResult)
        with app.subscribe(TextDelta) as deltas:
            assert_type(next(deltas), TextDelta | Lagged)

    open_blocking_app(modle="m")  # type: ignore[call-arg]
    open_blocking_app(mode="automatic")  # type: ignore[arg-type]
