"""Ports that cross between the sandbox's localhost and the user's.

A job's servers are shown to the user. The user's servers are let in where a rule names the port.
"""

import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import trio

from oven import Mode
from oven.gate import Decision
from oven.host.forks import keep_from_forks
from oven.tools.jobs import Job, Jobs
from oven_app import ExtensionApi, explain
from oven_app.features.sandbox.network.streams import connect_inside, join, serve
from oven_app.features.sandbox.plan import Loopback
from oven_app.safety.hosts import Target, covering, host_and_port
from oven_app.safety.policy import Policy
from oven_app.safety.rules import NETWORK

MAX_SHOWN = 16
# Only the ports that development servers use keep their number. On another, a job could pose as
# the user's database or model server, and be sent its password.
_KEPT = (range(3000, 3100), range(4000, 4400), range(5000, 5200), range(8000, 8100), (8501, 8888))
_FIRST_RANDOM_PORT = 32_768  # test suites open many of these
# The kernel announces no new listener, so oven looks after each sign of life, ever less often.
_PAUSES = (0.1, 0.2, 0.4, 0.8, 1, 1, 2, 2, 4, 8, 16, 32)


class _Shown(NamedTuple):
    url: str
    scope: trio.CancelScope


class Ports:
    def __init__(self, api: ExtensionApi, loopback: Loopback, nursery: trio.Nursery) -> None:
        self._api, self._loopback, self._nursery = api, loopback, nursery
        self._policy, self._jobs = api.service(Policy), api.service(Jobs)
        self.proxy_port = 0
        self._shown: dict[int, _Shown] = {}
        self._let_in: dict[int, trio.CancelScope] = {}
        self._sign_of_life = trio.Event()
        if api.attended:
            nursery.start_soon(self._watch)

    def look_soon(self, _: Job | None = None) -> None:
        if self._shown or self._jobs.running:
            self._sign_of_life.set()

    async def _watch(self) -> None:
        self._jobs.watchers.append(self.look_soon)
        try:
            while True:
                await self._sign_of_life.wait()
                await self._look_until_quiet()
        finally:
            self._jobs.watchers.remove(self.look_soon)

    async def _look_until_quiet(self) -> None:
        self._sign_of_life = trio.Event()
        for pause in _PAUSES:
            await self._look()
            await trio.sleep(min(pause, 0.5))  # however much a job prints
            with trio.move_on_after(max(pause - 0.5, 0)):
                await self._sign_of_life.wait()
            if self._sign_of_life.is_set() or not (self._shown or self._jobs.running):
                return

    async def _look(self) -> None:
        listening = await trio.to_thread.run_sync(self._loopback.listening, abandon_on_cancel=True)
        ports = listening.keys() - {self.proxy_port, *self._let_in} if self._jobs.running else set()
        before = dict(self._shown)
        for port in self._shown.keys() - ports:
            self._shown.pop(port).scope.cancel()
        for port in sorted(ports - self._shown.keys())[: MAX_SHOWN - len(self._shown)]:
            with suppress(OSError):
                await self._show(listening[port], port)
        if self._shown != before:
            urls = [self._shown[port].url for port in sorted(self._shown)]
            self._api.set_status(" ".join([*urls[:2], "…"] if len(urls) > 2 else urls) or None)

    async def _show(self, address: str, port: int) -> None:
        if self._loopback.is_private:
            self._shown[port] = await self._bring_out(address, port)
        else:
            self._shown[port] = _Shown(f"http://{Target(address, port)}", trio.CancelScope())
        if port < _FIRST_RANDOM_PORT:
            self._api.notify(f"A job listens on port {port}. Open it at {self._shown[port].url}")

    async def _bring_out(self, address: str, port: int) -> _Shown:
        listener = keep_from_forks(trio.socket.socket())
        try:
            await _listen(listener, port if any(port in kept for kept in _KEPT) else 0)
        except OSError:  # the user's own server has it
            await _listen(listener, 0)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        scope = self._forward(listener, partial(connect_inside, self._loopback, address, port))
        return _Shown(url, scope)

    async def reachable(self, *, look: bool = False) -> set[int]:
        """Of a localhost that is not private. Finding the commands' own ports is slow."""
        if not (look or self._jobs.running):
            return self._allowed()
        own = await trio.to_thread.run_sync(self._loopback.listening, abandon_on_cancel=True)
        return self._allowed() | own.keys()

    def _allowed(self) -> set[int]:
        named = map(host_and_port, self._policy.rules(Decision.RUN, NETWORK))
        return {each.port for each in named if each.is_loopback and self._is_open(each)} - {0}

    async def let_in(self) -> None:
        """Brings the forwarded ports in line with rules such as `network(localhost:5432)`."""
        ports = self._allowed() if self._loopback.is_private else set()
        for port in self._let_in.keys() - ports:
            self._let_in.pop(port).cancel()
        for port in ports - self._let_in.keys():
            self._let_in[port] = trio.CancelScope()  # commands may start side by side
            try:
                listener = await self._loopback.new_socket()
                await _listen(listener, port)
                self._let_in[port] = self._forward(listener, partial(self._connect_outside, port))
            except BaseException as error:
                del self._let_in[port]
                if not isinstance(error, OSError):
                    raise
                self._api.warn(f"The sandbox cannot reach your port {port}: {explain(error)}")

    def _is_open(self, target: Target) -> bool:
        """Nothing says which command connects here, so there is nobody to put a question for."""
        limits = [
            r for its in (Decision.DENY, Decision.ASK) for r in self._policy.rules(its, NETWORK)
        ]
        names = (Target(host, target.port) for host in ("localhost", "127.0.0.1", target.host))
        is_limited = any(covering(limits, name) for name in names)
        return not is_limited and self._api.agent.rights is not Mode.ASK

    async def _connect_outside(self, port: int) -> trio.SocketStream:
        return await trio.open_tcp_stream("localhost", port)

    def _forward(
        self, listener: trio.socket.SocketType, connect: Callable[[], Awaitable[trio.SocketStream]]
    ) -> trio.CancelScope:
        scope = trio.CancelScope()

        async def attend(client: trio.SocketStream) -> None:
            with suppress(OSError):  # the server has gone, and the client sees the end
                async with await connect() as server:
                    await join(client, server)

        def report(error: Exception) -> None:
            self._api.warn(f"Forwarding a port of the sandbox failed: {explain(error)}")

        async def run() -> None:
            with scope, listener:
                await serve(listener, attend, report)

        self._nursery.start_soon(run)
        return scope


async def _listen(listener: trio.socket.SocketType, port: int) -> None:
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    await listener.bind(("127.0.0.1", port))
    listener.listen()
