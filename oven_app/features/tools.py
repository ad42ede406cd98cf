"""The kernel's tools."""

from oven.tools import builtin_tools
from oven.tools.jobs import Jobs, job_tool
from oven.tools.web import web_fetch
from oven_app import ExtensionApi


def register(api: ExtensionApi) -> None:
    jobs = api.service(Jobs)
    for tool in [*builtin_tools(jobs), job_tool(jobs), web_fetch]:
        api.add_tool(tool)
    api.hide_tools(lambda agent, tool: tool.asks_user and agent.ask is None)
