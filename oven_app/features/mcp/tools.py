"""A server's tools and resources as oven's tools."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from oven import Capability, Tool, ToolCall, ToolContext, ToolError, ToolResult
from oven.messages import ToolSpec
from oven.wording import count
from oven_app.features.mcp.catalog import alias_of
from oven_app.features.mcp.content import as_result, describe_resource
from oven_app.features.mcp.server import Server

if TYPE_CHECKING:
    from oven_app.features.mcp.link import Link

_READ = "read_resource"
_READ_SCHEMA = {"type": "object", "properties": {"uri": {"type": "string"}}}


class Offer(NamedTuple):
    tool: Tool  # as a search describes it
    declarable: ToolSpec | None  # as a request would declare it


def offers_of(server: Server) -> list[Offer]:
    if not (catalog := server.catalog):
        return []

    offers, names = [], {remote.name for remote in catalog.tools}
    for remote in (each for each in catalog.tools if server.entry.offers(each.name, names)):
        spec = partial(ToolSpec, alias_of(server.name, remote.name), remote.description)
        run = partial(_call, server, remote.name)
        tool = Tool(spec(remote.schema), Capability.EXTERNAL, run, exclusive=not remote.read_only)
        offers.append(Offer(tool, spec(remote.declarable) if remote.declarable else None))
    if catalog.has_resources and _READ not in server.entry.disabled_tools:
        offers.append(Offer(reader := resource_reader(server), reader.spec))
    return offers


def resource_reader(server: Server) -> Tool:
    # The space gives it another alias than a tool of the server's own.
    is_taken = server.catalog and any(tool.name == _READ for tool in server.catalog.tools)
    alias = alias_of(server.name, "read resource" if is_taken else _READ)
    about = f"Read a resource of {server.name}. Without `uri`, list them."
    return Tool(ToolSpec(alias, about, _READ_SCHEMA), Capability.EXTERNAL, partial(_read, server))


def declared_tool(server: Server, spec: ToolSpec) -> Tool:
    """It keeps its declaration, and calls whatever has its name by then."""

    def current() -> Tool | None:
        return next((each.tool for each in offers_of(server) if each.tool.name == spec.name), None)

    async def is_exclusive(_: ToolCall) -> bool:
        return not (tool := current()) or bool(tool.exclusive)

    async def run(context: ToolContext) -> ToolResult:
        if not server.catalog:
            await server.connected()
        if tool := current():
            return await tool.run(context)
        raise ToolError(server.says("no longer has this tool. Use tool_search"))

    return Tool(spec, Capability.EXTERNAL, run, exclusive=is_exclusive)


async def _call(server: Server, name: str, context: ToolContext) -> ToolResult:
    async def send(link: "Link", restart_time_limit: Callable[[], None]) -> dict[str, Any]:
        def progress(text: str) -> None:
            restart_time_limit()
            context.progress(f"{text}\n")

        return await link.call_tool(name, context.arguments, progress)

    result = await server.request(send)
    structured, failed = result.get("structuredContent"), result.get("isError", False)
    return await as_result(result["content"], structured, failed)


async def _read(server: Server, context: ToolContext) -> ToolResult:
    if uri := context.arguments.get("uri"):
        result = await server.request(lambda link, _: link.read_resource(str(uri)))
        return await as_result(result["contents"])
    lines = await list_resources(server)
    return ToolResult("\n".join(lines) or "It has none.", summary=count(len(lines), "resource"))


async def list_resources(server: Server) -> list[str]:
    resources = await server.request(lambda link, _: link.list_resources())
    return [describe_resource(resource) for resource in resources]
