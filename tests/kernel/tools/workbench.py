"""An agent with the built-in tools, whose model makes the calls that a test asks for."""

from oven import Agent, Gate, Mode
from oven.testing import ScriptedProvider, call
from oven.tools import builtin_tools
from oven.tools.jobs import job_tool
from oven.tools.web import web_fetch


class Workbench:
    def __init__(self, host, workspace, jobs=None):
        self.events = []
        self.jobs = jobs
        self.agent = Agent(
            provider=ScriptedProvider([]),
            host=host,
            workspace=workspace,
            tools=[*builtin_tools(jobs), job_tool(jobs), web_fetch],
            gate=Gate(Mode.AUTO),
            emit=self.events.append,
        )

    async def together(self, *calls):
        self.agent.provider = ScriptedProvider([list(calls)])
        await self.agent.step()
        return self.agent.history.messages[-len(calls) :]

    async def run(self, tool, /, **arguments):
        [result] = await self.together(call(tool, **arguments))
        return result

    async def text(self, tool, /, **arguments):
        result = await self.run(tool, **arguments)
        assert not result.is_error, result.text
        return result.text

    async def error(self, tool, /, **arguments):
        result = await self.run(tool, **arguments)
        assert result.is_error, result.text
        return result.text
