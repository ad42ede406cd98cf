"""One connection, through the official SDK. Slow to import, so it is loaded on a thread."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from importlib.metadata import version
from typing import Any

import mcp_types as types
import trio
from mcp import Client
from mcp.client.oauth import AuthorizationRequiredError, OAuthError, PreRegistrationRequiredError
from mcp.client.subscriptions import SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from oven import OvenError, jsontext
from oven_app import explain, root_cause
from oven_app.features.mcp.catalog import Catalog, RemotePrompt
from oven_app.features.mcp.child import Child
from oven_app.features.mcp.content import Json
from oven_app.features.mcp.problems import HandshakeRefused, Lost, NeedsLogin, Problem
from oven_app.features.mcp.schemas import vet_tools
from oven_app.features.mcp.stdio import stdio_transport
from oven_app.features.mcp.web import Site, network_problem

MAX_PAGES = 100
# The statuses after which the specification has a client try the older transport, SSE.
_OLD_SERVER = (400, 404, 405)

_IDENTITY = types.Implementation(name="oven", version=version("oven-agent"))
_LIST_CHANGES = (types.ToolListChangedNotification, types.PromptListChangedNotification)

# Without a handler, the SDK's tracebacks would land on the user's screen.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Link:
    """Results are plain JSON, as on the wire, so that nothing else needs the SDK's types."""

    def __init__(self, peer: Child | Site, *, modern: bool) -> None:
        self._peer = peer
        self._changed = trio.Event()  # a list has changed, or the program has ended
        self._why_ended = ""
        self._listed: list[Any] = []
        transport = (
            stdio_transport(peer, self._end) if isinstance(peer, Child) else peer.transport()
        )
        self._client = Client(
            transport,
            mode="auto" if modern else "legacy",
            client_info=_IDENTITY,
            message_handler=self._on_message,
            middleware=[self._intercept_tools],
            validate_tool_results=False,
            cache=None,
        )

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            try:
                await stack.enter_async_context(self._client)
            except Exception as error:
                if type(root_cause(error)) is MCPError and not self._why_ended:
                    refused = HandshakeRefused(str(self.problem(error)))
                    refused.may_be_sse = (
                        isinstance(self._peer, Site) and self._peer.refusal in _OLD_SERVER
                    )
                    raise refused from None
                raise
            nursery = await stack.enter_async_context(trio.open_nursery())
            if self._client.protocol_version in MODERN_PROTOCOL_VERSIONS:
                nursery.start_soon(self._listen)
            yield
            nursery.cancel_scope.cancel()

    async def wait_for_change(self) -> None:
        """Returns when the catalog is out of date, and raises when the connection is over."""
        await self._changed.wait()
        self._changed = trio.Event()
        if self._why_ended:
            raise Lost(self._why_ended)

    async def catalog(self) -> Catalog:
        client, self._listed = self._client, []
        offers = client.server_capabilities
        await _all_pages(client.list_tools, "tools")
        tools, dropped = await trio.to_thread.run_sync(vet_tools, self._listed)
        prompts = tuple(
            RemotePrompt(
                prompt["name"],
                prompt.get("description", ""),
                {item["name"]: item.get("required", False) for item in prompt.get("arguments", ())},
            )
            for prompt in (
                await _all_pages(client.list_prompts, "prompts") if offers.prompts else ()
            )
        )
        has_resources = offers.resources is not None
        return Catalog(tools, dropped, prompts, has_resources, client.instructions or "")

    async def call_tool(self, name: str, arguments: Json, show: Callable[[str], None]) -> Json:
        async def report(progress: float, total: float | None, message: str | None) -> None:
            show(message or f"{progress:g}" + (f" of {total:g}" if total else ""))

        valid = jsontext.loads(jsontext.dumps(arguments))
        return _plain(await self._client.call_tool(name, valid, progress_callback=report))

    async def get_prompt(self, name: str, arguments: dict[str, str]) -> Json:
        return _plain(await self._client.get_prompt(name, arguments))

    async def read_resource(self, uri: str) -> Json:
        return _plain(await self._client.read_resource(uri))

    async def list_resources(self) -> list[Json]:
        templates = await _all_pages(self._client.list_resource_templates, "resourceTemplates")
        return templates + await _all_pages(self._client.list_resources, "resources")

    def problem(self, error: BaseException) -> Problem:
        peer = self._peer
        if self._why_ended:
            return Lost(self._why_ended)
        problem = problem_of(error)
        if isinstance(peer, Site) and peer.refusal and type(problem) is Problem:
            advice = "`headers`" if peer.refusal in (401, 403) else "`url` and `type`"
            return Problem(f"{problem} (HTTP {peer.refusal}). Check its {advice}")
        return problem

    def _end(self, reason: str) -> None:
        self._why_ended = reason
        self._changed.set()

    async def _on_message(self, message: object) -> None:
        if isinstance(message, _LIST_CHANGES):
            self._changed.set()

    async def _listen(self) -> None:
        """Servers without a handshake tell of changes only when asked to."""
        with suppress(MCPError, SubscriptionLost):
            listening = self._client.listen(tools_list_changed=True, prompts_list_changed=True)
            async with listening as changes:
                async for _ in changes:
                    self._changed.set()

    async def _intercept_tools(self, message: Any, send: Callable[[Any], Awaitable[Json]]) -> Json:
        """The SDK would refuse a whole list for one malformed tool, so it sees only valid ones."""
        result = await send(message)
        if message.method != "tools/list" or not isinstance(listed := result.get("tools"), list):
            return result
        self._listed = self._listed + listed
        # The SDK needs the tools only to make the newer protocol's headers.
        is_modern = self._client.protocol_version in MODERN_PROTOCOL_VERSIONS
        return {**result, "tools": list(filter(_is_valid_tool, listed)) if is_modern else []}


def problem_of(error: BaseException) -> Problem:
    match cause := root_cause(error):
        case Problem():
            return cause
        case OvenError():
            return Problem(str(cause))
        case AuthorizationRequiredError():
            return NeedsLogin(cause.challenge)
        case PreRegistrationRequiredError():
            return Problem(f"needs `oauth.client_id`. Register a client with {cause.issuer}")
        case OAuthError():
            return Problem(network_problem(cause) or f"cannot be logged in to: {cause}")
        case SessionNotFoundError():
            return Lost("has forgotten the session", was_received=False)
        case ConnectionClosedError():
            return Lost(network_problem(cause) or "closed the connection")
        case MCPError():
            return Problem(f"answered with an error: {cause}")
        case ValidationError():
            first = cause.errors()[0]
            place = ".".join(map(str, first["loc"]))
            return Problem(f"sent a malformed reply: {place}: {first['msg']}")
    return Problem(network_problem(cause) or f"failed: {explain(cause)}")


async def _all_pages(fetch: Callable[..., Awaitable[Any]], key: str) -> list[Json]:
    items, cursor = list[Json](), None
    for _ in range(MAX_PAGES):
        try:
            page = _plain(await fetch(cursor=cursor))
        except MCPError as error:
            if error.code == types.METHOD_NOT_FOUND:
                return items
            raise
        items += page[key]
        if not (cursor := page.get("nextCursor")):
            return items
    raise Problem(f"lists its {key} on over {MAX_PAGES} pages")


def _is_valid_tool(tool: Any) -> bool:
    with suppress(ValidationError):
        return types.Tool.model_validate(tool).input_schema.get("type") == "object"
    return False


def _plain(result: Any) -> Json:
    plain: Json = result.model_dump(mode="json", by_alias=True, exclude_none=True)
    return plain
