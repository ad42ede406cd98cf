"""All servers together: which run, and how the model and the user come to see what they offer."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial

import trio
from attrs import evolve

from oven import Agent, ToolCall, ToolContext, ToolResult
from oven.hooks import RunCall
from oven.schema import InvalidValue
from oven.wording import clip
from oven_app import ExtensionApi, Row, to_json
from oven_app.core.system_prompt import Toolset
from oven_app.features.mcp import Written
from oven_app.features.mcp.catalog import Catalog, prefix_of
from oven_app.features.mcp.entries import Entry, read_entry
from oven_app.features.mcp.prompts import attach_resources, command_name, run_prompt, usage_of
from oven_app.features.mcp.server import Server, State
from oven_app.features.mcp.tools import Offer, declared_tool, offers_of
from oven_app.stages import Precedence

DECLARED_BYTES = 4_000  # if the tools that are known take more, none is declared
MAX_INSTRUCTION_CHARS = 2_000
HEAD_START_SECONDS = 0.3  # for the first request, before the SDK's import competes with it


class Hub:
    """A reload makes a new hub, which takes over the running servers."""

    def __init__(self, api: ExtensionApi, servers: dict[str, Server]) -> None:
        self._api, self._servers = api, servers
        self._offers: dict[str, tuple[Catalog | None, list[Offer]]] = {}
        self._commands: dict[str, list[str]] = {}
        self._declared: list[str] = []
        self._has_instructions: set[tuple[str, str]] = set()  # agent ids and server names

    @classmethod
    async def open(
        cls, api: ExtensionApi, entries: Mapping[str, Written], servers: dict[str, Server]
    ) -> "Hub":
        hub = cls(api, servers)
        await hub._reconcile(entries)
        secrets = [secret for server in servers.values() for secret in server.entry.secrets()]
        api.add_secrets(lambda: secrets)
        if names := ", ".join(sorted(name for name in servers if servers[name].is_usable)):
            api.add_fragment("mcp", f"MCP servers, whose tools tool_search finds: {names}.")
        api.around_calls(hub._await_tools)
        api.wrap_call(hub._add_to_search)
        api.on_input(partial(attach_resources, api, servers))
        for report in ("status", "doctor"):
            api.add_to_report(report, hub._rows)
        for server in servers.values():
            server.on_change = partial(hub._on_server_change, server)
            hub._on_server_change(server)
        # Without a person waiting, the app may be open for one command that needs no server.
        api.before_request(hub._start_soon)
        if api.has_front_end:
            hub._start()
        return hub

    def on_history(self) -> None:
        """The history has changed: there may be a new session, or a summary."""
        self._has_instructions.clear()
        self._declare()

    async def _reconcile(self, entries: Mapping[str, Written]) -> None:
        wanted = {name: self._read(written) for name, written in entries.items()}
        for name, server in list(self._servers.items()):
            if wanted.get(name) != (server.entry, server.mistake):
                await self._servers.pop(name).aclose()
        for name, (entry, mistake) in wanted.items():
            if name not in self._servers:
                self._servers[name] = Server(self._api, name, entry, mistake)
                await self._servers[name].open()

    def _read(self, written: Written) -> tuple[Entry, str]:
        """Only the user's own entries can name a variable that holds a provider's key."""
        api = self._api
        variables = api.config.home_host.environ if written.is_own else api.child_environment()
        try:
            return read_entry(written.values, variables), ""
        except InvalidValue as error:
            rule = str(error).partition(", not ")[0]  # the value may hold a token
            return Entry(), f"has a mistake in {written.source}: {rule}"

    def _start(self) -> None:
        for server in self._servers.values():
            server.start()

    def _start_soon(self, _: Agent) -> None:
        async def start() -> None:
            await trio.sleep(HEAD_START_SECONDS)
            self._start()

        if any(server.state is State.IDLE for server in self._servers.values()):
            self._api.start_task(start)

    def _on_server_change(self, server: Server) -> None:
        api = self._api
        if server.name not in self._offers or self._offers[server.name][0] is not server.catalog:
            self._replace_tools(server)
            self._replace_prompts(server)
            self._declare()
        if server.state in (State.FAILED, State.NEEDS_LOGIN, State.INVALID):
            api.warn(server.trouble)
        elif server.state is State.CONNECTED and server.catalog and server.catalog.dropped:
            dropped = clip(", ".join(server.catalog.dropped), 1_000)
            api.warn(server.says(f"has tools that cannot be used: {dropped}"))
        down = [name for name, other in self._servers.items() if other.problem]
        api.set_status(f"MCP down: {', '.join(down)}" if down else None)

    def _replace_tools(self, server: Server) -> None:
        """Only those that changed, as each removal looks at every tool."""
        before = self._offers.get(server.name, (None, []))[1]
        self._offers[server.name] = server.catalog, (offers := offers_of(server))
        old, new = ({o.tool.name: o.tool.spec for o in each} for each in (before, offers))
        for name, spec in old.items():
            if new.get(name) != spec:
                self._api.remove_tool(name)
        for tool, _ in offers:
            if old.get(tool.name) != tool.spec:
                self._api.add_tool(tool, deferred=True)

    def _replace_prompts(self, server: Server) -> None:
        api = self._api
        for name in self._commands.get(server.name, ()):
            api.remove_slash_command(name)
        self._commands[server.name] = []
        for prompt in server.catalog.prompts if server.catalog else ():
            name, run = command_name(server, prompt), partial(run_prompt, server, prompt)
            about = " ".join(prompt.description.split())[:100]
            api.add_slash_command(name, about, run, usage=usage_of(prompt), stage=Precedence.FILE)
            self._commands[server.name].append(name)

    def _declare(self) -> None:
        """Once a session has begun, it declares what it began with, whatever the servers do."""
        api = self._api
        offers = {o.tool.name: o for _, of_one in self._offers.values() for o in of_one}
        if saved := api.session.latest(Toolset):
            specs = list(saved.tools)
        else:
            specs = [offer.declarable for offer in offers.values() if offer.declarable]
            specs = specs if len(to_json(specs)) <= DECLARED_BYTES else []
        for name in self._declared:
            api.remove_tool(name)
            if name in offers:
                api.add_tool(offers[name].tool, deferred=True)
        self._declared = []
        for spec in specs:
            if server := self._owner_of(spec.name):
                api.add_tool(declared_tool(server, spec))
                self._declared.append(spec.name)

    def _owner_of(self, alias: str) -> Server | None:
        usable = (server for server in self._servers.values() if server.is_usable)
        return next((server for server in usable if alias.startswith(prefix_of(server.name))), None)

    @asynccontextmanager
    async def _await_tools(self, _: Agent, calls: list[ToolCall]) -> AsyncIterator[None]:
        """Only a server that has never said what it offers is worth waiting for."""
        named = [str(call.arguments.get("name")) for call in calls if call.name == "tool_call"]
        searches = any(call.name == "tool_search" for call in calls)
        if searches or named:
            self._start()
        for server in list(self._servers.values()):
            if not server.catalog and (searches or server in map(self._owner_of, named)):
                await server.settle()
        yield

    async def _add_to_search(self, context: ToolContext, run: RunCall) -> ToolResult:
        """A server's instructions come with its tools, and an absent server is explained."""
        result = await run(context)
        if context.tool.name != "tool_search":
            return result
        parts = [result.text]
        for name, server in self._servers.items():
            if server.problem:
                parts.append(server.trouble)
            elif server.is_usable and not server.catalog:
                parts.append(server.says("is still connecting. Search again later"))
            text, pair = server.catalog and server.catalog.instructions, (context.agent.id, name)
            if text and prefix_of(name) in result.text and pair not in self._has_instructions:
                self._has_instructions.add(pair)
                parts.append(f"The server {name} says: {clip(text, MAX_INSTRUCTION_CHARS)}")
        return evolve(result, text="\n\n".join(parts))

    def _rows(self) -> list[Row]:
        return [
            Row(server.trouble, "failed") if server.problem else Row(f"MCP {name}: {server.state}")
            for name, server in self._servers.items()
        ]
