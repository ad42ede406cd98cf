"""MCP servers. This file runs at every start; the rest loads once there is a server."""

import shlex
from typing import TYPE_CHECKING, Any, NamedTuple

from attrs import Factory

from oven import OvenError
from oven.frozen import frozen
from oven.lazy import lazy_from, loaded
from oven_app import Choice, ConfigError, ExtensionApi, ManageMcp, Reply, explain
from oven_app.config.borrowed import BorrowedServer
from oven_app.config.restrictions import why_misplaced
from oven_app.config.settings import OPTIONS
from oven_app.config.trust import MCP_FILE

if TYPE_CHECKING:
    from oven_app.features.mcp import commands, hub, project_file
    from oven_app.features.mcp.server import Server
else:
    commands, hub, project_file = lazy_from(__name__, "commands hub project_file")

KEY = "mcp_servers"
USAGE = "[NAME | add | remove | reconnect | login | logout]"


@frozen
class McpSettings:
    mcp_servers: dict[str, Any] = Factory(dict)


class Written(NamedTuple):
    """A server's entry, not yet checked."""

    values: Any
    source: str
    is_own: bool  # the user's, and not a project's
    is_borrowed: bool = False  # from another program's file, which oven never changes


async def find_entries(api: ExtensionApi) -> dict[str, Written]:
    """The strongest entry of a name wins whole: merged, one's token could go to another's URL."""
    config = api.config
    config.read(McpSettings)
    tables = [(layer.source, layer.values.get(KEY, {})) for layer in config.layers]
    for source, table in tables:
        for name, values in table.items() if isinstance(table, dict) else ():
            if problem := why_misplaced(f"{KEY}.{name}", values):
                raise ConfigError(f"In {source}: {problem}")
    own = (config.layers[0].source, OPTIONS)
    # Read now, with the settings: by the next session the file may not be the one that was trusted.
    if config.project_is_trusted and await api.host.stat(path := str(config.workspace / MCP_FILE)):
        try:
            tables.insert(1, (path, await project_file.read_servers(api.host, path)))
        except (OSError, OvenError) as error:
            api.warn(explain(error))
    borrowed = {
        name: Written(entry, source, is_own=True, is_borrowed=True)
        for name, entry, source in config.borrowed(BorrowedServer)
    }
    return borrowed | {
        name: Written(values, source, source in own)
        for source, table in tables
        if isinstance(table, dict)
        for name, values in table.items()
    }


def _parse(typed: str) -> ManageMcp:
    try:
        return ManageMcp(tuple(shlex.split(typed)))
    except ValueError:
        raise ConfigError("A quote is not closed.") from None


async def register(api: ExtensionApi) -> None:
    entries = await find_entries(api)
    running: dict[str, Server] = api.shared("mcp", dict)
    open_hub: hub.Hub | None = None

    async def follow_history(_: str) -> None:
        """Servers start and stop only here, where a reload is known to have succeeded."""
        nonlocal open_hub
        if open_hub:
            open_hub.on_history()
        elif entries or running:
            await loaded(hub)
            open_hub = await hub.Hub.open(api, entries, running)

    async def manage(command: ManageMcp) -> Reply:
        await loaded(commands)
        return await commands.run(api, running, entries, command.words)

    def complete(typed: str) -> list[Choice]:
        lines = (
            f"{verb}{name}"
            for verb in ("", "reconnect ", "login ", "logout ", "remove ")
            for name in running
        )
        return [Choice(line, f"/mcp {line}") for line in lines if line.startswith(typed)]

    api.on_history(follow_history)
    api.add_command(ManageMcp, manage)
    api.add_slash_command(
        "mcp", "Show or change MCP servers", _parse, usage=USAGE, complete=complete
    )
