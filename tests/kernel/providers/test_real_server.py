"""Against a real server, such as llama.cpp's: OVEN_TEST_SERVER=http://127.0.0.1:8080 pytest ...

The model must be able to call a tool. OVEN_TEST_MODEL names it where the server has several.
"""

import os
from contextlib import aclosing
from pathlib import Path

import pytest

from oven import Agent, Capability, ProviderError, ToolResult, UserMessage, tool
from oven.errors import Fault
from oven.host.local import LocalHost
from oven.providers import APIS, Endpoint, connect

SERVER = os.environ.get("OVEN_TEST_SERVER", "").rstrip("/").removesuffix("/v1")

pytestmark = [
    pytest.mark.skipif(not SERVER, reason="set OVEN_TEST_SERVER to a server's URL"),
    pytest.mark.parametrize("api", APIS),
]


@tool(Capability.READ)
async def file_read(path: str) -> str:
    """Read a file."""
    return Path(path).read_text()


def real_agent(api, project):
    endpoint = Endpoint(
        api=api,
        base_url=SERVER if api == "anthropic" else f"{SERVER}/v1",
        model=os.environ.get("OVEN_TEST_MODEL", "local"),
        max_output=64,
    )
    return Agent(
        provider=connect(endpoint),
        host=LocalHost(),
        workspace=str(project),
        tools=[file_read],
        system="You are a coding agent. Use the tools.",
        cache_key="real-server",
    )


async def test_a_real_call_is_run_and_its_result_accepted(api, project):
    (project / "notes.txt").write_text("The code word is marmalade.")
    agent = real_agent(api, project)
    agent.history.append(UserMessage.of("Call file_read on notes.txt and tell me the code word."))
    async with aclosing(agent.provider):
        first = await agent.step()
        assert (first.calls[0].name, first.calls[0].problem) == ("file_read", "")
        results = [sent for sent in agent.history.messages if isinstance(sent, ToolResult)]
        assert "marmalade" in results[0].text
        agent.note("Answer in one word.")
        second = await agent.step()
    print(api, first, second, sep="\n")
    assert second.usage.prompt > first.usage.prompt > 0


async def test_a_real_overflow_is_recognised(api, project):
    agent = real_agent(api, project)
    async with aclosing(agent.provider):
        with pytest.raises(ProviderError) as raised:
            await agent.run("one two three four " * 75_000)
    assert raised.value.fault is Fault.OVERFLOW
