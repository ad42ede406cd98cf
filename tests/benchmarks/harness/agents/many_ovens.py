"""Many apps at once, with every default: features, session files and attach sockets."""

import sys

import trio

from oven_app import open_app

PROMPT, COUNT = sys.argv[1], int(sys.argv[2])


async def main() -> None:
    apps, all_open = [], trio.Event()

    async def work() -> None:
        async with open_app(mode="auto") as app:
            apps.append(app)
            if len(apps) == COUNT:
                all_open.set()
            await all_open.wait()
            result = await app.prompt(PROMPT)
            print(result.error or result.text)

    async with trio.open_nursery() as nursery:
        for _ in range(COUNT):
            nursery.start_soon(work)


trio.run(main)
