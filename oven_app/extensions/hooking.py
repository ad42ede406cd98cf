"""The moments at which an extension can act. A lower `order` runs first."""

from collections.abc import Callable
from typing import Any, TypeVar

import trio

from oven import Agent, AssistantMessage, ProviderError, ToolContext, UserMessage, hooks
from oven.events import Event
from oven.gate import Decision, Verdict
from oven_app.commands import TurnResult
from oven_app.extensions.access import Access
from oven_app.extensions.registry import MaybeAsync

E = TypeVar("E", bound=Event)


class Hooking(Access):
    """Hooks. Those that get an `Agent` or a `ToolContext` also run for subagents."""

    def before_request(self, hook: Callable[[Agent], MaybeAsync[None]], *, order: int = 0) -> None:
        """May add a note or replace the history. Raising an `OvenError` ends the turn."""
        self.registry.before_request.add(self._version, self._contain.hook(hook, _nothing), order)

    def on_provider_error(
        self, hook: Callable[[Agent, ProviderError], MaybeAsync[bool]], *, order: int = 0
    ) -> None:
        """Return True after mending something, to have the request repeated."""
        self.registry.on_provider_error.add(self._version, self._contain.hook(hook, _no), order)

    def after_reply(
        self,
        hook: Callable[[Agent, AssistantMessage], MaybeAsync[AssistantMessage]],
        *,
        order: int = 0,
    ) -> None:
        """Return the reply to save."""
        contained = self._contain.hook(hook, _unchanged, AssistantMessage)
        self.registry.after_reply.add(self._version, contained, order)

    def hide_tools(self, hook: hooks.HideTool) -> None:
        """Return True for a tool that the agent may neither see nor call. Not async."""
        self.registry.hide_tool.add(self._version, self._contain.plain(hook, False))

    def judge(
        self, hook: Callable[[ToolContext, Verdict], MaybeAsync[Verdict]], *, order: int = 0
    ) -> None:
        """Revise the gate's verdict on a call. If the hook breaks, the call is denied."""
        denial = Verdict(Decision.DENY, f"The guard of the extension {self.name} is broken.")
        contained = self._contain.hook(hook, lambda *_: denial, Verdict)
        self.registry.judge.add(self._version, contained, order)

    def around_calls(self, hook: hooks.AroundCalls, *, order: int = 0) -> None:
        """An async context manager around all calls of a reply. If it breaks, none runs."""
        self.registry.around_calls.add(self._version, hook, order)

    def wrap_call(self, hook: hooks.WrapCall, *, order: int = 0) -> None:
        """`await hook(context, run)` replaces a call that passed the gate. Lower is further out."""
        self.registry.wrap_call.add(self._version, self._contain.wrapper(hook), order)

    def before_finish(
        self, hook: Callable[[Agent, AssistantMessage], MaybeAsync[bool]], *, order: int = 0
    ) -> None:
        """The model has answered. Add a note and return True to make it go on."""
        self.registry.before_finish.add(self._version, self._contain.hook(hook, _no), order)

    def on_input(
        self, hook: Callable[[UserMessage], MaybeAsync[UserMessage | None]], *, order: int = 0
    ) -> None:
        """Return the user's message (see its `origin`), changed or not, or None to take it."""
        contained = self._contain.hook(hook, _unchanged, UserMessage | None)
        self.registry.on_input.add(self._version, contained, order)

    def after_turn(self, hook: Callable[[TurnResult], MaybeAsync[None]], *, order: int = 0) -> None:
        """Runs with the conversation to itself, before queued input."""
        self.registry.after_turn.add(self._version, self._contain.listener(hook), order)

    def on_history(self, hook: Callable[[str], MaybeAsync[None]], *, order: int = 0) -> None:
        """A session was opened ("session"), or its history changed ("undo", "compaction", ...).

        This is the moment to rebuild state from the session's records.
        """
        self.registry.on_history.add(self._version, self._contain.hook(hook, _nothing), order)

    def on_close(self, hook: Callable[[], MaybeAsync[None]], *, lasting: bool = False) -> None:
        """Runs when a reload has replaced this version, or when the extension or the app ends.

        A `lasting` hook does not run at a reload: the next version adds its own in its place.
        """
        if lasting:
            self._version.last_hooks.append(self._contain.listener(hook))
        else:
            self.registry.on_close.add(self._version, self._contain.listener(hook))

    def observe(self, observer: Callable[[E], MaybeAsync[None]], *kinds: type[E]) -> None:
        """Get events in order, by default all, on a task of their own."""
        if not all(isinstance(kind, type) and issubclass(kind, Event) for kind in kinds):
            raise TypeError("`observe` takes a function, then event classes such as TurnEnded")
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


def _nothing(*_: object) -> None:
    return None


def _no(*_: object) -> bool:
    return False


def _unchanged(*arguments: Any) -> Any:
    return arguments[-1]
