"""A streaming agent on pydantic-ai."""

import sys

from plain_tools import bash, read
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.usage import UsageLimits


async def drain(context, events) -> None:
    async for _ in events:
        pass


agent = Agent(OpenAIChatModel("m"), tools=[read, bash])
limits = UsageLimits(request_limit=None)
print(agent.run_sync(sys.argv[1], usage_limits=limits, event_stream_handler=drain).output)
