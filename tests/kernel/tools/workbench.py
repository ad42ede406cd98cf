"""An agent with the built-in tools, whose model makes the calls that a test asks for."""

import json
import subprocess
import sys
from contextlib import aclosing
from pathlib import Path

import trio

from oven import Agent, Gate, Mode
from oven.host import LocalHost
from oven.testing import ScriptedProvider, call
from oven.tools import builtin_tools
from oven.tools.job_actions import job_tool
from oven.tools.web import web_fetch


class Workbench:
    def __init__(self, host, workspace, jobs=None, only_reads=None):
        self.events = []
        self.jobs = jobs
        self.agent = Agent(
            provider=ScriptedProvider([]),
            host=host,
            workspace=workspace,
            tools=[*builtin_tools(jobs, only_reads), job_tool(jobs), web_fetch],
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


def start_workbench(workspace, *calls, **options):
    """In a process of its own. Given a line of input, it makes the calls and prints the results."""
    script = json.dumps([[each.name, each.arguments] for each in calls])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    argv = [sys.executable, "-m", __name__, str(workspace), script]
    process = subprocess.Popen(argv, cwd=Path(__file__).parents[3], **pipes, **options)
    assert process.stdout.readline() == "ready\n"
    return process


async def _main(workspace, script):
    async with aclosing(LocalHost()) as host:
        bench = Workbench(host, workspace)
        print("ready", flush=True)
        sys.stdin.readline()
        for name, arguments in json.loads(script):
            print((await bench.run(name, **arguments)).text)


if __name__ == "__main__":
    trio.run(_main, *sys.argv[1:])
