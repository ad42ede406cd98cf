"""Many streaming runs at once of one agent on pydantic-ai."""

import asyncio
import sys

from plain_tools import bash, read
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel


async def drain(context, events) -> None:
    async for _ in events:
        pass


async def main() -> None:
    agent = Agent(OpenAIChatModel("m"), tools=[read, bash])
    runs = (agent.run(sys.argv[1], event_stream_handler=drain) for _ in range(int(sys.argv[2])))
    for result in await asyncio.gather(*runs):
        print(result.output)


asyncio.run(main())
