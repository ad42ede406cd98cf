"""One server's life: connecting in the background, serving requests, and connecting again."""

import math
import shlex
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from enum import StrEnum
from typing import TYPE_CHECKING, TypeVar

import trio
from attrs import evolve

from oven import ToolError
from oven.host import expand_path
from oven.lazy import lazy, loaded
from oven.timeouts import Timeout
from oven_app import ExtensionApi, explain, from_data, to_data
from oven_app.features.mcp.catalog import Catalog
from oven_app.features.mcp.child import Child, launch
from oven_app.features.mcp.entries import Entry
from oven_app.features.mcp.problems import HandshakeRefused, Lost, NeedsLogin, Problem
from oven_app.runtime.watch import Watch
from oven_app.storage.cache import recall, remember

if TYPE_CHECKING:
    from oven_app.features.mcp import link as sdk_link
    from oven_app.features.mcp import web
    from oven_app.features.mcp.link import Link
    from oven_app.features.mcp.web import Site
else:
    sdk_link, web = lazy("oven_app.features.mcp.link"), lazy("oven_app.features.mcp.web")

T = TypeVar("T")

RETRY_SECONDS = (1, 5, 30)  # after these, only a request tries again
STEADY_SECONDS = 60  # a connection that lasted this long resets the retries
SETTLE_SECONDS = 20  # how long from its start a connection can hold up a search or a listing


class State(StrEnum):
    IDLE = "not started"
    CONNECTING = "connecting"
    CONNECTED = "connected"
    FAILED = "failed"
    NEEDS_LOGIN = "needs login"
    DISABLED = "disabled"
    INVALID = "invalid"


class Server:
    def __init__(self, api: ExtensionApi, name: str, entry: Entry, mistake: str = "") -> None:
        self.name, self.entry, self.mistake = name, entry, mistake
        self.catalog: Catalog | None = None  # the last that is known, even from another run
        self.problem: Problem | None = Problem(mistake) if mistake else None
        self.child: Child | None = None
        self.on_change: Callable[[], None] = lambda: None
        self._api = api
        first = State.INVALID if mistake else State.DISABLED if entry.disabled else State.IDLE
        self._state = Watch(first)
        self._link: Link | None = None
        self._wanted, self._ended = trio.Event(), trio.Event()
        self._lifetime, self._attempt = trio.CancelScope(), trio.CancelScope()
        self._settle_deadline = -math.inf
        self._is_modern = False
        self._uses_sse = entry.type == "sse"
        self._has_served = False

    @property
    def state(self) -> State:
        return self._state.value

    @property
    def is_usable(self) -> bool:
        return self.state not in (State.DISABLED, State.INVALID)

    @property
    def trouble(self) -> str:
        """A sentence on why it cannot be used now, if it cannot."""
        if self.state is State.DISABLED:
            return self.says("is disabled")
        return self.says(self.problem) if self.problem else ""

    def says(self, problem: Problem | str) -> str:
        text = f"The MCP server {self.name} {str(problem).rstrip('.')}."
        if isinstance(problem, NeedsLogin):
            text += f" Run `oven mcp login {shlex.quote(self.name)}` or /mcp login."
        return self._api.mask(text)

    async def open(self) -> None:
        if self.is_usable and (saved := await recall(self._api.config.home, *self._cache_key())):
            with suppress(Exception):  # cattrs has no one error for a file of another shape
                self.catalog = from_data(saved, Catalog)
        self._api.start_task(self._keep_connected, lasting=True)

    async def aclose(self) -> None:
        self._lifetime.cancel()
        await self._ended.wait()

    def start(self) -> None:
        if self.state is State.IDLE:
            self.reconnect()

    def reconnect(self) -> None:
        if self.is_usable and not self._lifetime.cancel_called:
            self._settle_deadline = trio.current_time() + SETTLE_SECONDS
            self._wanted.set()
            self._attempt.cancel()
            self._enter(State.CONNECTING, None)

    async def settle(self) -> None:
        """Wait for a connection that has just been begun."""
        with trio.move_on_at(self._settle_deadline):
            await self._wait_while_connecting()

    async def request(self, send: Callable[["Link", Callable[[], None]], Awaitable[T]]) -> T:
        """`send` also gets a function that restarts the time limit. Raises `ToolError`."""
        try:
            try:
                return await self._request(send)
            except Lost as loss:
                if loss.was_received:
                    raise
                return await self._request(send)
        except Problem as problem:
            may_have_run = isinstance(problem, Lost) and problem.was_received
            outcome = " The request may have had some effect." if may_have_run else ""
            raise ToolError(self.says(problem) + outcome) from None

    async def site(self) -> "Site":
        await loaded(sdk_link)  # which imports `web`
        entry = evolve(self.entry, type="sse") if self._uses_sse else self.entry
        tokens = self._api.config.home / "mcp"
        return await trio.to_thread.run_sync(web.Site, entry, tokens, abandon_on_cancel=True)

    async def connected(self) -> "Link":
        if self.state not in (State.CONNECTING, State.CONNECTED):
            self.reconnect()
        await self._wait_while_connecting()
        if not self._link:
            raise ToolError(self.trouble or self.says("has stopped. Try again"))
        return self._link

    async def _request(self, send: Callable[["Link", Callable[[], None]], Awaitable[T]]) -> T:
        link, seconds = await self.connected(), self.entry.call_timeout
        with Timeout(seconds) as limit:
            try:
                return await send(link, lambda: limit.restart(seconds))
            except Exception as error:
                problem = link.problem(error)
                if link is self._link:
                    self._give_up_after(problem)
                raise problem from None
        raise Lost(f"gave no answer or progress for {seconds:g} s, its `call_timeout`")

    def _give_up_after(self, problem: Problem) -> None:
        """End the connection, if the problem is not just the request's."""
        if isinstance(problem, Lost) and not problem.was_received:
            self.reconnect()
        elif isinstance(problem, Lost | NeedsLogin):
            self._fail(problem)
            self._attempt.cancel()

    async def _wait_while_connecting(self) -> None:
        while self.state is State.CONNECTING:
            await self._state.waiting.park()

    async def _keep_connected(self) -> None:
        delays, delay = iter(RETRY_SECONDS), math.inf
        try:
            with self._lifetime:
                while True:
                    with trio.move_on_after(delay):
                        await self._wanted.wait()
                    self._wanted, began = trio.Event(), trio.current_time()
                    self._enter(State.CONNECTING, self.problem)
                    await self._try_both_protocols()
                    if trio.current_time() - began > self.entry.connect_timeout + STEADY_SECONDS:
                        delays = iter(RETRY_SECONDS)
                    delay = math.inf if self.state is State.NEEDS_LOGIN else next(delays, math.inf)
        finally:
            self.on_change = lambda: None
            self._enter(State.IDLE, None)
            self._ended.set()

    async def _try_both_protocols(self) -> None:
        """The handshake goes first: older servers ignore the newer one's probe, or exit on it."""
        problem = await self._connect_and_serve()
        if isinstance(problem, HandshakeRefused):
            self._is_modern = not self._is_modern
            problem = await self._connect_and_serve()
            if isinstance(problem, HandshakeRefused):
                self._is_modern = not self._is_modern
        if isinstance(problem, HandshakeRefused) and problem.may_be_sse and not self._uses_sse:
            self._uses_sse, self._is_modern, self._has_served = True, False, False
            later = await self._connect_and_serve()
            self._uses_sse = self._has_served
            problem = later if self._has_served or not later else problem
        if problem:
            self._fail(problem)

    async def _connect_and_serve(self) -> Problem | None:
        """Lasts as long as the connection. Returns None if it was ended on purpose."""
        entry, link = self.entry, None
        self._attempt = trio.CancelScope()
        if self._wanted.is_set():
            return None
        try:
            with self._attempt:
                async with AsyncExitStack() as stack:
                    # First, so that the program starts up while the SDK is imported.
                    child = await self._launch(stack) if entry.command else None
                    await loaded(sdk_link)
                    with Timeout(entry.connect_timeout) as limit:
                        link = sdk_link.Link(child or await self.site(), modern=self._is_modern)
                        async with link.opened():
                            self._has_served = True
                            await self._serve(link, limit)
                    seconds = f"{entry.connect_timeout:g} s"
                    self._fail(Problem(f"did not answer within {seconds}, its `connect_timeout`"))
        except Exception as error:
            return link.problem(error) if link else Problem(explain(error))
        return None

    async def _launch(self, stack: AsyncExitStack) -> Child:
        api, entry, here = self._api, self.entry, self._api.config.home_host
        base = str(api.config.workspace) if api.host.is_local else "."
        command = expand_path(here, "", entry.command)
        cwd, env = expand_path(here, base, entry.cwd), api.child_environment() | entry.env
        self.child = await stack.enter_async_context(launch([command, *entry.args], cwd, env))
        return self.child

    async def _serve(self, link: "Link", limit: Timeout) -> None:
        try:
            while True:
                catalog = await link.catalog()
                limit.restart(math.inf)
                if catalog != self.catalog:
                    await remember(self._api.config.home, to_data(catalog), *self._cache_key())
                    self.catalog = catalog
                await trio.lowlevel.checkpoint_if_cancelled()
                self._enter(State.CONNECTED, None, link)
                await link.wait_for_change()
                limit.restart(self.entry.connect_timeout)
        finally:
            if self._link is link:  # closing takes a moment, in which a request must not use it
                self._enter(State.IDLE, None)

    def _fail(self, problem: Problem) -> None:
        if not self._wanted.is_set():  # else the next attempt is already on its way
            state = State.NEEDS_LOGIN if isinstance(problem, NeedsLogin) else State.FAILED
            self._enter(state, problem)

    def _enter(self, state: State, problem: Problem | None, link: "Link | None" = None) -> None:
        self.problem, self._link = problem, link
        self._state.set(state)
        self.on_change()

    def _cache_key(self) -> tuple[str, ...]:
        # A program's tools may depend on the folder that it runs in.
        folder = str(self._api.config.workspace) if self.entry.command else ""
        return "mcp", repr(self.entry), folder
