"""The kernel's tools."""

from oven.tools import builtin_tools
from oven.tools.jobs import job_tool
from oven.tools.web import web_fetch
from oven_app.extensions.api import ExtensionApi
from oven_app.features.jobs import job_table


def register(api: ExtensionApi) -> None:
    jobs = job_table(api)
    for tool in [*builtin_tools(jobs), job_tool(jobs), web_fetch]:
        api.add_tool(tool)
    api.hide_tools(lambda agent, tool: tool.asks_user and agent.ask is None)
