"""Many bare loops at once, each with its own client."""

import sys

import bare_loop
import trio


async def main() -> None:
    async with trio.open_nursery() as nursery:
        for _ in range(int(sys.argv[2])):
            nursery.start_soon(bare_loop.main)


trio.run(main)
