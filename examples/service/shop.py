"""A shop's support agent: a session for each user, and refunds that wait for approval.

    uvicorn --app-dir examples/service shop:api

It keeps nothing in memory, so it can be restarted between a refund's request and its approval.
A real one would take `user` from its login.
"""

from collections.abc import AsyncIterator

from fastapi import FastAPI
from fastapi.responses import StreamingResponse

from oven_app import OvenError, Prompt, Respond, TextDelta, open_asyncio_app, to_json, tool

api = FastAPI()


@tool("external", exclusive=True)  # each call needs approval, and later calls wait for it
async def refund(order: int) -> str:
    """Pay an order back."""
    print(f"Refunded order {order}.", flush=True)
    return "Paid back."


async def events_of(user: str, command: Prompt | Respond) -> AsyncIterator[bytes]:
    try:
        async with open_asyncio_app(
            session_key=user,
            system="You help the customers of a shop.",
            tools=[refund],
            builtins=False,
            attended=True,
        ) as app:
            async for event in app.stream(command, TextDelta):  # until it ends or asks
                yield to_json(event) + b"\n"
    except OvenError as error:
        yield to_json({"type": "error", "text": str(error)}) + b"\n"


@api.post("/chat")
async def chat(user: str, text: str) -> StreamingResponse:
    return StreamingResponse(events_of(user, Prompt(text)))


@api.post("/answer")
async def answer(user: str, request: int, allow: bool) -> StreamingResponse:
    return StreamingResponse(events_of(user, Respond(request, allow)))
