"""A tool: count the words in a file."""

from oven_app import Capability, ExtensionApi, ToolContext, tool


# `path="path"` has the gate judge the call by that file, and puts its full path in the context.
@tool(Capability.READ, path="path")
async def word_count(context: ToolContext, path: str) -> str:
    """Count the words in a text file."""
    data = await context.host.read(context.path)
    return f"{len(data.split())} words"


def register(api: ExtensionApi) -> None:
    api.add_tool(word_count)
