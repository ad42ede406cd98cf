"""`/mcp`, which is also `oven mcp`."""

from collections.abc import Sequence
from typing import Any

from oven import ToolError
from oven.wording import count, suggest
from oven_app import ConfigError, ExtensionApi, Reply, Slash
from oven_app.features.mcp import USAGE, Written, editing
from oven_app.features.mcp.catalog import Catalog
from oven_app.features.mcp.login import log_in, log_out
from oven_app.features.mcp.problems import NeedsLogin
from oven_app.features.mcp.prompts import command_name, usage_of
from oven_app.features.mcp.server import Server, State
from oven_app.features.mcp.tools import list_resources, offers_of

MAX_RESOURCES_SHOWN = 50
NONE_YET = "No MCP server is set up. Add one with `oven mcp add NAME COMMAND` or `... NAME URL`."


async def run(
    api: ExtensionApi, servers: dict[str, Server], entries: dict[str, Written], words: Sequence[str]
) -> Reply:
    def find(name: str) -> Server:
        if name not in servers:
            near = suggest(name, [*servers, *editing.ACTIONS])
            raise ConfigError(f"There is no MCP server named {name}.{near} /mcp lists them.")
        return servers[name]

    match words:
        case [] | ["list"]:
            return await _list(list(servers.values()))
        case ["add", *rest]:
            name, entry, in_project = editing.parse_addition(rest)
            text = f"Added {name} to {await editing.add(api, name, entry, in_project)}."
            await api.send(Slash("reload"))
            if in_project and not api.config.project_is_trusted:
                return Reply(f"{text} It starts once you have run `oven trust` or /trust.")
            listing = await _list([find(name)])
            return Reply(f"{text}\n{listing.text}", data=listing.data)
        case ["remove", name]:
            path = await editing.remove(api, name, entries.get(name))
            await api.send(Slash("reload"))
            return Reply(f"Removed {name} from {path}.")
        case ["logout", name]:
            await log_out(server := find(name))
            if server.state is not State.IDLE:
                server.reconnect()
            return Reply(f"Logged out of {name}.")
        case ["login" | "reconnect" as action, *names] if len(names) < 2:
            down = [server for server in servers.values() if server.problem]
            if action == "login":
                down = [server for server in down if isinstance(server.problem, NeedsLogin)]
            if not (chosen := list(map(find, names)) or down):
                raise ConfigError(f"Name the server: {action} NAME.")
            for server in chosen:
                if action == "login":
                    await log_in(api, server)
                server.reconnect()
            return await _list(chosen)
        case [name] if name not in editing.ACTIONS:
            return await _show(api, find(name), entries[name])
    raise ConfigError(f"Write /mcp {USAGE}, with a server's name after the action.")


async def _list(servers: list[Server]) -> Reply:
    for server in servers:
        server.start()
    for server in servers:
        await server.settle()
    width = max((len(server.name) for server in servers), default=0)
    lines = []
    for server in servers:
        lines.append(f"{server.name:{width}}  {_summary(server)}")
        if server.problem:
            lines.append(f"  {server.trouble}")
    return Reply("\n".join(lines) or NONE_YET, data=[_facts(server) for server in servers])


def _summary(server: Server) -> str:
    parts = [str(server.state)]
    if server.state is State.CONNECTED and (catalog := server.catalog):
        parts.append(count(len(catalog.tools), "tool"))
        if catalog.prompts:
            parts.append(count(len(catalog.prompts), "prompt"))
        if catalog.has_resources:
            parts.append("resources")
    return ", ".join(parts) + (f"  ({target})" if (target := server.entry.target) else "")


def _facts(server: Server) -> dict[str, Any]:
    catalog = server.catalog or Catalog()
    return {
        "name": server.name,
        "state": str(server.state),
        "problem": server.trouble,
        "tools": [offer.tool.name for offer in offers_of(server)],
        "dropped": catalog.dropped,
        "prompts": [command_name(server, prompt) for prompt in catalog.prompts],
    }


async def _show(api: ExtensionApi, server: Server, written: Written) -> Reply:
    listing = await _list([server])
    facts, catalog = listing.data[0], server.catalog or Catalog()
    resources = []
    if server.state is State.CONNECTED and catalog.has_resources:
        try:
            resources = [f"@{server.name}:{line}" for line in await list_resources(server)]
        except ToolError as error:
            resources = [str(error)]
    if more := resources[MAX_RESOURCES_SHOWN:]:
        resources[MAX_RESOURCES_SHOWN:] = [f"and {len(more):,} more"]
    sections = {
        "Tools": facts["tools"],
        "Tools that cannot be used": catalog.dropped,
        "Prompts": [f"/{command_name(server, p)} {usage_of(p)}" for p in catalog.prompts],
        "Resources": resources,
        "The end of its log": server.child.log.splitlines()[-20:] if server.child else [],
    }
    lines = [listing.text, f"Set up in {written.source}"]
    for title, items in sections.items():
        if items:
            lines += [f"{title}:", *(f"  {item}".rstrip() for item in items)]
    return Reply(api.mask("\n".join(lines)), data=facts)
