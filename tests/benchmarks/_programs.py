"""What only a program can do, for `scaling`. It runs in this process."""

import os
import subprocess
import time
from collections.abc import Callable
from datetime import date
from functools import partial

import trio
from pydantic import BaseModel

from oven.host import ExecHost, LocalHost
from oven.testing import ScriptedProvider, call
from oven_app import Prompt, Respond, open_app
from tests.helpers import write

from ._scenes import END, Scene
from .harness import expect
from .sessions import SOURCE


def timed(work: Callable, scene: Scene, size: int) -> float:
    async def run() -> None:
        host = LocalHost(environ={"PATH": os.environ["PATH"], "HOME": str(scene.home)})
        await work(partial(open_app, cwd=scene.workspace, mode="auto", host=host), size)
        await host.aclose()

    start = time.process_time()
    trio.run(run)
    return time.process_time() - start


async def observers(opened: Callable, count: int) -> None:
    async def observe(events) -> None:
        async for event in events:
            if event.tag == "completed":
                return

    provider = ScriptedProvider(["word " * 1000])
    async with opened(provider=provider) as app, trio.open_nursery() as nursery:
        for _ in range(count):
            nursery.start_soon(observe, app.subscribe())
        await app.prompt("talk")


async def queued_prompts(opened: Callable, count: int) -> None:
    provider = ScriptedProvider([END] * count)
    async with opened(provider=provider) as app, trio.open_nursery() as nursery:
        for number in range(count):
            nursery.start_soon(app.run, Prompt(f"Task {number}"))


async def streamed_words(opened: Callable, count: int) -> None:
    async with opened(provider=ScriptedProvider(["word " * count])) as app:
        pieces = [piece async for piece in app.stream_text("talk")]
    expect("".join(pieces).count("word") == count, "words were lost")


class Order(BaseModel):
    item: str
    due: date
    parts: list["Order"] = []


def postpone(orders: list[Order]) -> list[Order]:
    """Moves orders to a later year."""
    return [order.model_copy(update={"due": date(2031, 1, 1)}) for order in orders]


async def typed_arguments(opened: Callable, count: int) -> None:
    """Of a blank agent's tool."""
    part = {"item": "bolt", "due": "2030-01-01"}
    provider = ScriptedProvider([call("postpone", orders=[part | {"parts": [part]}] * count), END])
    async with opened(provider=provider, tools=[postpone], builtins=False, system="Plan.") as app:
        await app.prompt("Postpone them.")
    expect("2031" in provider.requests[-1].messages[-1].text, "the tool did not run")


async def lasting_approvals(opened: Callable, count: int) -> None:
    """As in a web service, each is answered in an app of its own."""
    writes = [call("file_write", path=f"{n}.txt", content=SOURCE) for n in range(count)]
    keywords = {"session_key": "ann", "attended": True, "mode": "agent", "ask": ["file_write"]}
    provider, command = ScriptedProvider([*writes, END, END]), Prompt("Write them.")
    for left in range(count, -1, -1):
        async with opened(provider=provider, **keywords) as app:
            async for _ in app.stream(command):
                pass
            expect(bool(request := app.state.request) == bool(left), "a write did not ask")
            command = request and Respond(request.id, allow=True)


async def edits_on_an_exec_host(opened: Callable, count: int) -> None:
    """Without the time of the other side's shell."""
    folder, environment = opened.keywords["cwd"], dict(opened.keywords["host"].environ)
    run = partial(subprocess.run, shell=True, capture_output=True, env=environment)
    files = [write(folder / f"{number}.txt", "old\n" + SOURCE) for number in range(count)]
    edits = [call("file_edit", path=f.name, old_string="old\n", new_string="new\n") for f in files]
    host = ExecHost(run)
    async with opened(provider=ScriptedProvider([*edits, END, END]), host=host) as app:
        await app.prompt("Change them.")
    await host.aclose()
    expect(files[-1].read_text().startswith("new"), "the edit was not made")


SMALL = {
    observers: 10,
    queued_prompts: 100,
    streamed_words: 10_000,
    typed_arguments: 2_000,
    lasting_approvals: 5,
    edits_on_an_exec_host: 10,
}
