"""What `register(api)` gets. Whatever is registered here goes away with its extension.

Functions may be plain or async. Plain ones run on the event loop, so they must be quick. Hooks
that get an `Agent` or a `ToolContext` also run for subagents. A `stage` is one of those in
`oven_app.stages`; within it, a lower `order` runs first. A reload calls `register` again with
the same object, so it is safe to keep.
"""

import re
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

from attrs import evolve

from oven import Agent, Answer, History, Provider, Request, Tool, UserMessage, hooks
from oven.events import Event, Notice
from oven.tooling import as_tool
from oven_app import stages
from oven_app.app import App
from oven_app.commands import Command
from oven_app.config.settings import Config
from oven_app.extensions import signatures as takes
from oven_app.extensions.containment import as_rows
from oven_app.extensions.owner import Owner
from oven_app.replies import Choice, Reply
from oven_app.runtime.hosts import child_environment
from oven_app.runtime.mailbox import PendingCommand
from oven_app.runtime.registry import Fragment, Handler, MaybeAsync, SlashCommand
from oven_app.runtime.turn import Turn
from oven_app.sessions.session import Session
from oven_app.sessions.store import Store
from oven_app.state import AppState, Panel, Row

T = TypeVar("T")
C = TypeVar("C", bound=Command)
E = TypeVar("E", bound=Event)


class ExtensionApi:
    def __init__(self, owner: Owner) -> None:
        self._owner, self._runtime, self._contain = owner, owner.runtime, owner.contain
        self.name = owner.name
        self.agent = self._runtime.agent  # the main agent
        self.host = self._runtime.host  # where the workspace and the tools are
        self.host_is_local = self.host.is_local
        self.attended = self.agent.ask is not None  # whether anybody can answer a request
        self.has_front_end = self._runtime.has_front_end  # a person answers, not a program

    # Reading

    @property
    def app(self) -> App:
        """The handle that a front end has."""
        return App(self._runtime)

    @property
    def config(self) -> Config:
        """The home folder, the workspace and the settings."""
        return self._runtime.config

    @property
    def state(self) -> AppState:
        return self._runtime.state.value

    @property
    def session(self) -> Session:
        """The open session. There is none yet while `register` runs: use `on_history`."""
        return self._runtime.session

    @property
    def store(self) -> Store:
        return self._runtime.store

    @property
    def turn(self) -> Turn | None:
        """The running turn."""
        return self._runtime.turn

    # Sharing

    def provide(self, service: object) -> None:
        """Offer an object to others, who ask for it by its class."""
        self._owner.add("services", service)

    def services(self, kind: type[T]) -> list[T]:
        """All objects of this class that are provided now."""
        return self._runtime.registry.services.of_class(kind)

    def service(self, kind: type[T]) -> T:
        """One that the core provides, such as `Jobs` or `Catalog`."""
        return self.services(kind)[-1]

    def shared(self, key: str, make: Callable[[], T]) -> T:
        """One object per key and app, which outlives a reload."""
        if key not in self._runtime.shared:
            self._runtime.shared[key] = make()
        value: T = self._runtime.shared[key]
        return value

    # Adding

    def add_tool(self, tool: Tool | Callable[..., Any], *, deferred: bool = False) -> None:
        """It replaces an earlier one of its name. `tool_search` finds a deferred one."""
        tool = as_tool(tool)
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", tool.name):  # or every request would fail
            raise ValueError(
                f"providers refuse the tool name {tool.name!r}: use up to 64 of A-Z a-z 0-9 _ -"
            )
        self._owner.add("deferred_tools" if deferred else "tools", tool)

    def remove_tool(self, name: str) -> None:
        """Take back a tool that this extension added."""
        self._owner.remove("tools", name)
        self._owner.remove("deferred_tools", name)

    def add_command(
        self,
        kind: type[C],
        handler: Callable[[C], Any],
        *,
        exclusive: bool | Callable[[C], bool] = False,
    ) -> None:
        """Handle a command. The result is the reply, unless it is a `Command` to run instead.

        An exclusive handler has the conversation to itself: it queues and can be cancelled.
        """
        self._owner.add("commands", (kind, Handler(self._contain.command(handler), exclusive)))

    def add_slash_command(
        self,
        name: str,
        description: str,
        handler: Callable[[str], MaybeAsync[Reply | Command | str | None]],
        *,
        usage: str = "",
        complete: Callable[[str], MaybeAsync[Iterable[Choice]]] | None = None,
        exclusive: bool = False,
        stage: stages.Precedence | None = None,
        order: int = 0,
    ) -> None:
        """`handler` and `complete` get the arguments. Of equal names the last in order wins."""
        named = Handler(self._contain.command(handler), exclusive)
        complete = complete and self._contain.hook(complete, lambda _: ())
        command = SlashCommand(name.removeprefix("/").lower(), description, usage, named, complete)
        self._owner.add("slash_commands", command, stage, order)

    def remove_slash_command(self, name: str) -> None:
        """Take back a slash command that this extension added."""
        self._owner.remove("slash_commands", name.removeprefix("/").lower())

    def add_fragment(
        self,
        name: str,
        text: str | Callable[[], MaybeAsync[str]],
        *,
        live: bool = False,
        stage: stages.Section | None = None,
        order: int = 0,
    ) -> None:
        """A part of the system prompt. Once a session has begun, changes arrive as notes.

        It is rendered again after a resume or reload, or, if `live`, before every request.
        """
        render = self._contain.hook(text if callable(text) else lambda: text, str, str)
        self._owner.add("fragments", Fragment(name, render, live), stage, order)

    def add_provider(self, name: str, make: Callable[[str], Provider]) -> None:
        """Serve `--model name/id`. `make` gets the id."""
        self._owner.add("providers", (name, self._contain.command(make)))

    def add_to_report(
        self, report: str, rows: Callable[[], MaybeAsync[Iterable[Row]]], *, order: int = 0
    ) -> None:
        """Rows for a report that several features write together: "doctor", "cost", "status"."""
        self._owner.add("reports", (report, self._contain.hook(rows, tuple)), None, order)

    def set_store(self, store: Store) -> None:
        """Keep sessions in this store. It is chosen when the app opens."""
        if missing := [name for name in vars(Store) if name[0] != "_" and not hasattr(store, name)]:
            raise TypeError(f"the store lacks {', '.join(missing)}")
        self._owner.add("stores", store)

    # Secrets

    def add_secrets(self, values: Callable[[], Iterable[str]]) -> None:
        """Texts for `mask` to hide. `values` is called each time, so it must be quick."""
        self._owner.add("secrets", self._contain.plain(lambda: [*values()], list[str]()))

    def hide_variables(self, hook: Callable[[str, str], bool]) -> None:
        """Return True for the name and value of a variable that no child may get. Not async."""
        self._owner.add_hook("hide_variable", hook)

    def mask(self, text: str) -> str:
        """The text with a mask in place of each secret."""
        return self._runtime.mask(text)

    def child_environment(self) -> dict[str, str]:
        """The variables for a process that is not started through `host`: none holds a key."""
        return child_environment(self.config.home_host.environ, self._runtime.registry)

    # Hooks

    def on_input(
        self, hook: takes.OnInput, *, stage: stages.OnInput | None = None, order: int = 0
    ) -> None:
        """Return the user's message (see its `origin`), changed or not, or None to take it."""
        self._owner.add_hook("on_input", hook, stage, order)

    def before_request(
        self,
        hook: takes.BeforeRequest,
        *,
        stage: stages.BeforeRequest | None = None,
        order: int = 0,
    ) -> None:
        """May add a note or replace the history. Raising an `OvenError` ends the turn."""
        self._owner.add_hook("before_request", hook, stage, order)

    def on_provider_error(
        self,
        hook: takes.OnProviderError,
        *,
        stage: stages.OnProviderError | None = None,
        order: int = 0,
    ) -> None:
        """Return True after mending something, to have the request repeated."""
        self._owner.add_hook("on_provider_error", hook, stage, order)

    def after_reply(
        self, hook: takes.AfterReply, *, stage: stages.AfterReply | None = None, order: int = 0
    ) -> None:
        """Return the reply to save."""
        self._owner.add_hook("after_reply", hook, stage, order)

    def hide_tools(self, hook: hooks.HideTool) -> None:
        """Return True for a tool that the agent may neither see nor call. Not async."""
        self._owner.add_hook("hide_tool", hook)

    def around_calls(self, hook: hooks.AroundCalls, *, order: int = 0) -> None:
        """An async context manager around all calls of a reply. If it breaks, none runs."""
        self._owner.add("around_calls", hook, None, order)

    def judge(
        self, hook: takes.Judge, *, stage: stages.Judge | None = None, order: int = 0
    ) -> None:
        """Revise the gate's verdict on a call. If the hook breaks, the call is denied."""
        self._owner.add_hook("judge", hook, stage, order)

    def wrap_call(
        self, hook: hooks.WrapCall, *, stage: stages.WrapCall | None = None, order: int = 0
    ) -> None:
        """`await hook(context, run)` replaces a call that passed the gate. First is outermost."""
        self._owner.add_hook("wrap_call", hook, stage, order)

    def before_finish(
        self, hook: takes.BeforeFinish, *, stage: stages.BeforeFinish | None = None, order: int = 0
    ) -> None:
        """The model has answered. Add a note and return True to make it go on."""
        self._owner.add_hook("before_finish", hook, stage, order)

    def after_turn(
        self, hook: takes.AfterTurn, *, stage: stages.AfterTurn | None = None, order: int = 0
    ) -> None:
        """Runs with the conversation to itself, before queued input."""
        self._owner.add_hook("after_turn", hook, stage, order)

    def on_history(
        self, hook: takes.OnHistory, *, stage: stages.OnHistory | None = None, order: int = 0
    ) -> None:
        """A session was opened ("session"), or its history changed ("undo", "compaction", ...)."""
        self._owner.add_hook("on_history", hook, stage, order)

    def on_close(self, hook: Callable[[], MaybeAsync[None]], *, lasting: bool = False) -> None:
        """Runs when the extension or the app ends and, unless `lasting`, at each reload."""
        if lasting:
            self._owner.current.last_hooks += (self._contain.listener(hook),)
        else:
            self._owner.add_hook("on_close", hook)

    def observe(self, observer: Callable[[E], MaybeAsync[None]], *kinds: type[E]) -> None:
        """Get events in order, by default all, on a task of their own."""
        self._owner.observe(observer, kinds)

    # Acting

    def start_task(self, task: Callable[[], Awaitable[object]], *, lasting: bool = False) -> None:
        """Run until the next reload or, if `lasting`, for as long as the extension is on."""
        self._owner.start_task(task, lasting=lasting)

    async def send(self, command: Command) -> Any:
        """As a front end would. From a turn or a hook, never await an exclusive command."""
        return await self.app.send(command)

    def post(self, command: Command) -> None:
        """Like `send`, but nobody waits: the reply is dropped, and so is an error."""
        self._runtime.mailbox.post(PendingCommand(command))

    async def tell(self, message: UserMessage) -> None:
        """Add to the history on the user's behalf, through the input hooks. Starts no turn."""
        await self._runtime.accept_input(message)

    async def ask(self, request: Request) -> Answer:
        """Where nobody can answer, the answer is no."""
        return await self.agent.ask(request) if self.agent.ask else Answer(allow=False)

    def new_agent(self, agent_id: str, **changes: Any) -> Agent:
        """Like the main agent, with its own history and nobody to ask. Its usage is counted."""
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

    # Showing

    def publish(self, event: Event) -> None:
        """Give an event to every observer."""
        self._runtime.bus.publish(event)

    def notify(self, text: str) -> None:
        """Tell the user something."""
        self.publish(Notice(text))

    def warn(self, text: str) -> None:
        """Like `notify`, but also kept in the state, and said only once."""
        self._runtime.warn(text)

    def update_state(self, **fields: Any) -> None:
        """Set fields of `AppState` that this feature looks after, such as `context_tokens`."""
        self._runtime.update_state(**fields)

    def set_status(self, text: str | None) -> None:
        """This extension's item in the status line."""
        self._owner.show("status", None if text is None else str(text))

    def set_panel(self, panel: Panel | None) -> None:
        """This extension's short list that stays in view."""
        self._owner.show("panels", panel and Panel(str(panel.title), as_rows(panel.rows)))

    def set_slice(self, value: object) -> None:
        """This extension's entry in `AppState.slices`: any value with a JSON form."""
        self._owner.show("slices", value)
