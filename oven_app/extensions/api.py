"""What `register(api)` gets. Whatever is registered here goes away with its extension.

Functions may be plain or async. Plain ones run on the event loop, so they must be quick.
Hooks with a lower `order` run first. Those that get an `Agent` also run for subagents.
"""

from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

import trio
from attrs import evolve

from oven import (
    Agent,
    Answer,
    AssistantMessage,
    History,
    Provider,
    ProviderError,
    Request,
    Tool,
    ToolContext,
    ToolResult,
    UserMessage,
    hooks,
)
from oven.events import Event, Notice
from oven.gate import Decision, Verdict
from oven.tooling import as_tool
from oven_app.commands import Choice, Command, Reply, TurnResult
from oven_app.config.settings import Config
from oven_app.extensions.containment import Containment
from oven_app.extensions.registry import Fragment, Handler, MaybeAsync, SlashCommand
from oven_app.sessions.session import Session
from oven_app.sessions.store import Store
from oven_app.state import AppState, Panel, Row

if TYPE_CHECKING:
    from oven_app.runtime import Runtime
    from oven_app.turn import Turn

T = TypeVar("T")
C = TypeVar("C", bound=Command)
E = TypeVar("E", bound=Event)


class ExtensionApi:
    def __init__(self, name: str, runtime: "Runtime") -> None:
        self.name = name
        self.host = runtime.host
        self.registry = runtime.registry  # what all extensions have registered
        self._runtime = runtime
        self._contain = Containment(name, runtime.warn)
        self._tasks: set[trio.CancelScope] = set()

    # What is there

    @property
    def config(self) -> Config:
        """The home folder, the workspace and the settings."""
        return self._runtime.config

    @property
    def state(self) -> AppState:
        return self._runtime.state.value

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

    async def report(self, name: str) -> list[Row]:
        """What all features have added to a report."""
        return [row for of, rows in self.registry.reports if of == name for row in await rows()]

    def shared(self, key: str, make: Callable[[], T]) -> T:
        """One object per key and app. It outlives a reload, and other extensions can reach it."""
        if key not in self._runtime.shared:
            self._runtime.shared[key] = make()
        value: T = self._runtime.shared[key]
        return value

    # Adding things

    def add_tool(self, tool: Tool | Callable[..., Any]) -> None:
        """A later tool replaces an earlier one of the same name."""
        self.registry.tools.add(self, as_tool(tool))

    def remove_tool(self, name: str) -> None:
        self.registry.tools.drop(self, lambda tool: tool.name == name)

    def add_command(
        self, kind: type[C], handler: Callable[[C], Any], *, exclusive: bool = False
    ) -> None:
        """Handle a command. The result is the reply, unless it is a `Command` to run instead.

        An exclusive handler has the conversation to itself: it queues and can be cancelled.
        """
        self.registry.commands.add(self, (kind, Handler(handler, exclusive)))

    def add_slash_command(
        self,
        name: str,
        description: str,
        handler: Callable[[str], MaybeAsync[Reply | Command | str | None]],
        *,
        usage: str = "",
        complete: Callable[[str], MaybeAsync[Iterable[Choice]]] | None = None,
        exclusive: bool = False,
        order: int = 0,
    ) -> None:
        """`handler` and `complete` get the arguments. Of equal names the last in order wins."""
        command = SlashCommand(name, description, usage, Handler(handler, exclusive), complete)
        self.registry.slash_commands.add(self, command, order)

    def add_fragment(
        self,
        name: str,
        text: str | Callable[[], MaybeAsync[str]],
        *,
        order: int = 0,
        live: bool = False,
    ) -> None:
        """A part of the system prompt. Once a session has begun, changes arrive as notes.

        It is rendered again after a resume or reload, or, if `live`, before every request.
        """
        render = self._contain.hook(text if callable(text) else lambda: text, lambda: "")
        self.registry.fragments.add(self, Fragment(name, render, live), order)

    def add_provider(self, name: str, make: Callable[[str], Provider]) -> None:
        """Serve `--model name/id`. `make` gets the id."""
        self.registry.providers.add(self, (name, make))

    def add_to_report(
        self, report: str, rows: Callable[[], MaybeAsync[Iterable[Row]]], *, order: int = 0
    ) -> None:
        """Rows for a report that several features write together: "doctor", "cost", "status"."""
        self.registry.reports.add(self, (report, self._contain.hook(rows, tuple)), order)

    def set_store(self, store: Store) -> None:
        self.registry.stores.add(self, store)

    # Hooks into a step

    def before_request(self, hook: Callable[[Agent], MaybeAsync[None]], *, order: int = 0) -> None:
        """May add a note or replace the history. Raising an `OvenError` ends the turn."""
        self.registry.before_request.add(self, self._contain.hook(hook, _nothing), order)

    def on_provider_error(
        self, hook: Callable[[Agent, ProviderError], MaybeAsync[bool]], *, order: int = 0
    ) -> None:
        """Return True after mending something, to have the request repeated."""
        self.registry.on_provider_error.add(self, self._contain.hook(hook, _no), order)

    def after_reply(
        self,
        hook: Callable[[Agent, AssistantMessage], MaybeAsync[AssistantMessage]],
        *,
        order: int = 0,
    ) -> None:
        """Return the reply to save."""
        self.registry.after_reply.add(self, self._contain.hook(hook, _unchanged), order)

    def hide_tools(self, hook: hooks.HideTool) -> None:
        """Return True for a tool that the agent may neither see nor call. Not async."""
        self.registry.hide_tool.add(self, self._contain.predicate(hook))

    def judge(
        self, hook: Callable[[ToolContext, Verdict], MaybeAsync[Verdict]], *, order: int = 0
    ) -> None:
        """Revise the gate's verdict on a call. If the hook breaks, the call is denied."""
        denial = Verdict(Decision.DENY, f"The guard of the extension {self.name} is broken.")
        self.registry.judge.add(self, self._contain.hook(hook, lambda *_: denial), order)

    def around_calls(self, hook: hooks.AroundCalls, *, order: int = 0) -> None:
        """An async context manager around all calls of a reply. If it breaks, none runs."""
        self.registry.around_calls.add(self, hook, order)

    def wrap_call(self, hook: hooks.WrapCall, *, order: int = 0) -> None:
        """`await hook(context, run)` replaces a call that passed the gate. Lower is further out."""
        failure = ToolResult(f"The extension {self.name} broke this call.", is_error=True)
        self.registry.wrap_call.add(self, self._contain.hook(hook, lambda *_: failure), order)

    def before_finish(
        self, hook: Callable[[Agent, AssistantMessage], MaybeAsync[bool]], *, order: int = 0
    ) -> None:
        """The model has answered. Add a note and return True to make it go on."""
        self.registry.before_finish.add(self, self._contain.hook(hook, _no), order)

    # Hooks into the app

    def on_input(
        self, hook: Callable[[UserMessage], MaybeAsync[UserMessage | None]], *, order: int = 0
    ) -> None:
        """Return the user's message (see its `origin`), changed or not, or None to take it."""
        self.registry.on_input.add(self, self._contain.hook(hook, _unchanged), order)

    def after_turn(self, hook: Callable[[TurnResult], MaybeAsync[None]], *, order: int = 0) -> None:
        """Runs with the conversation to itself, before queued input."""
        self.registry.after_turn.add(self, self._contain.listener(hook), order)

    def on_history(self, hook: Callable[[str], MaybeAsync[None]], *, order: int = 0) -> None:
        """A session was opened ("session"), or its history changed ("undo", "compaction", ...).

        This is the moment to rebuild state from the session's records.
        """
        self.registry.on_history.add(self, self._contain.hook(hook, _nothing), order)

    def on_close(self, hook: Callable[[], MaybeAsync[None]]) -> None:
        """Runs when the extension is unloaded or the app closes."""
        self.registry.on_close.add(self, self._contain.listener(hook))

    def observe(self, observer: Callable[[E], MaybeAsync[None]], *kinds: type[E]) -> None:
        """Get events in order, by default all, on a task of their own."""
        subscription, notify = self._runtime.bus.subscribe(*kinds), self._contain.listener(observer)

        async def relay() -> None:
            try:
                async for event in subscription:
                    await notify(event)
            finally:
                subscription.close()
                # A second's grace, so that a log or an exporter sees how the app ended.
                with trio.move_on_after(1, shield=True):
                    async for event in subscription:
                        await notify(event)

        self.start_task(relay)

    # Doing things

    async def send(self, command: Command) -> Any:
        """As a front end would. From a turn or a hook, never await an exclusive command."""
        return await self._runtime.mailbox.send(command)

    async def tell(self, message: UserMessage) -> None:
        """Add to the history on the user's behalf, through the input hooks. Starts no turn."""
        await self._runtime.hear(message)

    def publish(self, event: Event) -> None:
        self._runtime.bus.publish(event)

    def notify(self, text: str) -> None:
        self.publish(Notice(text))

    def warn(self, text: str) -> None:
        """Like `notify`, but also kept in the state, and said only once."""
        self._runtime.warn(text)

    async def ask(self, request: Request) -> Answer:
        """Where nobody can answer, the answer is no."""
        return await self.agent.ask(request) if self.agent.ask else Answer(allow=False)

    def start_task(self, task: Callable[[], Awaitable[object]], *, lasting: bool = False) -> None:
        """Run until the extension is unloaded or, if `lasting`, until the app closes."""
        scope = trio.CancelScope()
        if not lasting:
            self._tasks.add(scope)

        async def run() -> None:
            with scope:
                await self._contain.listener(task)()
            self._tasks.discard(scope)

        self._runtime.nursery.start_soon(run, name=self.name)

    def new_agent(self, agent_id: str, **changes: Any) -> Agent:
        """An agent like the main one, with its own history and nobody to ask.

        Its events carry its id, and its usage counts in the session's.
        """
        emit = self._runtime.emitter(agent_id)
        fresh = evolve(self.agent, id=agent_id, history=History(), ask=None, emit=emit, steps=0)
        return evolve(fresh, **changes)

    def use_provider(self, provider: Provider) -> None:
        """For the main agent, from its next step on. The app closes it in the end."""
        self._runtime.use_provider(provider)

    async def open_session(self, session_id: str | None = None) -> None:
        """Go over to another session, by default a new one. Only from an exclusive handler."""
        await self._runtime.open_session(session_id)

    async def history_changed(self, cause: str) -> None:
        """Call after rewinding or replacing the session's history."""
        await self._runtime.history_changed(cause)

    # Showing things

    def update_state(self, **fields: Any) -> None:
        """Set fields of `AppState` that this feature looks after, such as `context_tokens`."""
        self._runtime.update_state(**fields)

    def set_status(self, text: str | None) -> None:
        """This extension's item in the status line."""
        self._show("status", text)

    def set_panel(self, panel: Panel | None) -> None:
        self._show("panels", panel)

    def set_slice(self, value: object) -> None:
        """This extension's entry in `AppState.slices`: any value with a JSON form."""
        self._show("slices", value)

    def _show(self, field: str, value: object) -> None:
        shown = {**getattr(self.state, field), self.name: value}
        self.update_state(**{field: {name: item for name, item in shown.items() if item}})

    async def unload(self) -> None:
        """Take back everything that was registered, started or shown through this object."""
        for _, owner, close in self.registry.on_close.entries:
            if owner is self:
                await close()
        self.registry.drop(self)
        for scope in self._tasks:
            scope.cancel()
        for field in ("status", "panels", "slices"):
            self._show(field, None)


def _nothing(*_: object) -> None:
    return None


def _no(*_: object) -> bool:
    return False


def _unchanged(*arguments: Any) -> Any:
    return arguments[-1]
