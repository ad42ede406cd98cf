"""Looking inside oven: its status, queue, context, extensions and manual."""

import importlib
from collections.abc import Awaitable, Callable
from typing import Any

from oven import Capability, tool
from oven_app.extensions.api import ExtensionApi

COMMANDS = {
    "status": ("Show the model, mode, session and set-up", ""),
    "queue": ("List what waits for its turn, or take it back", "[id|clear]"),
    "context": ("Show what fills the window", "[prompt]"),
    "extensions": ("List the features and extensions", ""),
    "docs": ("Read the manual", "[page|words]"),
}


def register(api: ExtensionApi) -> None:
    def inspector(name: str) -> Callable[[str], Awaitable[Any]]:
        async def show(arguments: str) -> Any:
            # On first use: most runs inspect nothing.
            return await importlib.import_module(f"{__name__}.{name}").show(api, arguments)

        return show

    for name, (description, usage) in COMMANDS.items():
        api.add_slash_command(name, description, inspector(name), usage=usage)

    @tool(Capability.READ)
    async def oven_status() -> str:
        """Your own status: model, mode, session, settings files, extensions and their errors."""
        return "\n\n".join([(await inspector(name)("")).text for name in ("status", "extensions")])

    @tool(Capability.READ)
    async def oven_docs(page: str = "") -> str:
        """The docs of oven, which you run in: help, settings, config, hooks, how to write an
        extension. Give a page or words to search for; with neither, lists the pages."""
        reply = await inspector("docs")(page)
        listed = (f"{choice.label}: {choice.description}" for choice in reply.choices)
        return "\n".join([reply.text, *listed])

    api.add_tool(oven_status, deferred=True)
    api.add_tool(oven_docs, deferred=True)
