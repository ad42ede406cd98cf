"""Many streaming runs at once of one agent on openai-agents."""

import asyncio
import sys

from agents import Agent, Runner, function_tool, set_default_openai_api, set_tracing_disabled
from plain_tools import bash, read


async def work(agent: Agent) -> None:
    result = Runner.run_streamed(agent, sys.argv[1], max_turns=10_000)
    async for _ in result.stream_events():
        pass
    print(result.final_output)


async def main() -> None:
    set_default_openai_api("chat_completions")
    set_tracing_disabled(True)
    agent = Agent("agent", model="m", tools=[function_tool(read), function_tool(bash)])
    await asyncio.gather(*(work(agent) for _ in range(int(sys.argv[2]))))


asyncio.run(main())
