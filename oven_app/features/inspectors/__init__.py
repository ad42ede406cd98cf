"""Looking inside oven: its status, queue, context and manual."""

from typing import TYPE_CHECKING, Any

from oven import Capability, tool
from oven.lazy import lazy_from
from oven_app import ExtensionApi, ListExtensions

if TYPE_CHECKING:
    from oven_app.features.inspectors import context, docs, queue, status
else:
    context, docs, queue, status = lazy_from(__name__, "context docs queue status")


def register(api: ExtensionApi) -> None:
    def add(name: str, module: Any, description: str, usage: str = "") -> None:
        api.add_slash_command(name, description, lambda text: module.show(api, text), usage=usage)

    add("status", status, "Show the model, mode, session and set-up")
    add("queue", queue, "List what waits for its turn, or take it back", "[id|clear]")
    add("context", context, "Show what fills the window", "[prompt]")
    add("docs", docs, "Read the manual", "[page|words]")

    @tool(Capability.READ)
    async def oven_status() -> str:
        """Your own status: model, mode, session, settings files, extensions and their errors."""
        replies = [await status.show(api, ""), await api.send(ListExtensions())]
        return "\n\n".join(reply.text for reply in replies)

    @tool(Capability.READ)
    async def oven_docs(page: str = "") -> str:
        """The docs of oven, which you run in: help, settings, config, hooks, how to write an
        extension. Give a page or words to search for; with neither, lists the pages."""
        reply = await docs.show(api, page)
        listed = (f"{choice.label}: {choice.description}" for choice in reply.choices)
        return "\n".join([reply.text, *listed])

    api.add_tool(oven_status, deferred=True)
    api.add_tool(oven_docs, deferred=True)
