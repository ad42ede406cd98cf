"""Each observer gets every event in order. A slow one delays nobody: its deltas are merged."""

import trio

from oven.testing import ScriptedProvider
from oven_app import Subscription, TextDelta, open_app

model = ScriptedProvider(["Both observers read all of this sentence."], word_delay=0.01)


async def observe(name: str, deltas: Subscription, pause: float) -> None:
    pieces = []
    async for delta in deltas:  # ends when the app has closed
        pieces.append(delta.text)
        await trio.sleep(pause)
    print(f"{name} ({len(pieces)} pieces): {''.join(pieces)}")


async def main() -> None:
    async with trio.open_nursery() as nursery, open_app(provider=model, no_session=True) as app:
        nursery.start_soon(observe, "quick", app.subscribe(TextDelta), 0)
        nursery.start_soon(observe, "slow", app.subscribe(TextDelta), 0.1)
        await app.prompt("say something")


trio.run(main)
