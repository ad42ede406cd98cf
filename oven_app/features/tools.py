"""The kernel's tools."""

from oven.tools import builtin_tools

from oven_app.extensions.api import ExtensionApi


def register(api: ExtensionApi) -> None:
    for tool in builtin_tools():
        api.add_tool(tool)
    api.hide_tools(lambda agent, tool: tool.asks_user and agent.ask is None)
