"""What an extension can read, and who owns what it registers."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

import trio

from oven import Agent
from oven.host import Host
from oven_app.app import App
from oven_app.config.settings import Config
from oven_app.extensions.containment import Containment, as_rows
from oven_app.extensions.hosts import child_environment
from oven_app.extensions.masking import MaskingHost
from oven_app.sessions.session import Session
from oven_app.sessions.store import Store
from oven_app.state import AppState, Row

if TYPE_CHECKING:
    from oven_app.extensions.loader import Extensions
    from oven_app.runtime import Runtime
    from oven_app.turn import Turn

T = TypeVar("T")


class Version:
    """One run of an extension's `register`: the owner of what that run adds, starts and shows."""

    def __init__(self) -> None:
        self.tasks: set[trio.CancelScope] = set()
        self.shown: dict[str, object] = {}  # by field of the state
        self.last_hooks: list[Callable[[], Awaitable[None]]] = []


class Access:
    """What is there."""

    def __init__(self, name: str, runtime: "Runtime", extensions: "Extensions") -> None:
        self.name = name
        self.host = runtime.host
        self.registry = runtime.registry  # what all extensions have registered
        self.extensions = extensions
        self._runtime = runtime
        self._contain = Containment(name, runtime.warn)
        self._version = Version()
        self._lasting_tasks: set[trio.CancelScope] = set()

    @property
    def config(self) -> Config:
        """The home folder, the workspace and the settings."""
        return self._runtime.config

    @property
    def state(self) -> AppState:
        return self._runtime.state.value

    @property
    def app(self) -> App:
        """The handle that a front end has."""
        return App(self._runtime)

    @property
    def agent(self) -> Agent:
        """The main agent."""
        return self._runtime.agent

    @property
    def session(self) -> Session:
        """The open session. There is none yet while `register` runs: use `on_history`."""
        return self._runtime.session

    @property
    def store(self) -> Store:
        return self._runtime.store

    @property
    def turn(self) -> "Turn | None":
        """The running turn."""
        return self._runtime.turn

    @property
    def attended(self) -> bool:
        """Whether anybody can answer a request."""
        return self._runtime.agent.ask is not None

    @property
    def host_is_local(self) -> bool:
        """Whether `host` is this machine, so that its paths can be used without it."""
        return self.extensions.host_is_local

    def child_environment(self) -> dict[str, str]:
        """The variables for a process that is not started through `host`: none holds a key."""
        return child_environment(self.host.environ, self.registry)

    def mask(self, text: str) -> str:
        """The text with a mask in place of each secret."""
        return self._runtime.mask(text)

    def masking(self, host: Host) -> Host:
        """A host whose processes print masks in place of secrets."""
        secrets = self.registry.secret_values()
        return MaskingHost(host, secrets) if secrets else host

    async def report(self, name: str) -> list[Row]:
        """What all features have added to a report."""
        found = [row for of, rows in self.registry.reports if of == name for row in await rows()]
        return list(as_rows(found))

    def shared(self, key: str, make: Callable[[], T]) -> T:
        """One object per key and app. It outlives a reload, and other extensions can reach it."""
        if key not in self._runtime.shared:
            self._runtime.shared[key] = make()
        value: T = self._runtime.shared[key]
        return value

    def start_task(self, task: Callable[[], Awaitable[object]], *, lasting: bool = False) -> None:
        """Run until the next reload or, if `lasting`, for as long as the extension is on."""
        scope = trio.CancelScope()
        tasks = self._lasting_tasks if lasting else self._version.tasks
        tasks.add(scope)

        async def run() -> None:
            with scope:
                await self._contain.listener(task)()
            tasks.discard(scope)

        self._runtime.nursery.start_soon(run, name=self.name)
