"""What an extension can add."""

import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from oven import Provider, Tool
from oven.tooling import as_tool
from oven_app.commands import Choice, Command, Reply
from oven_app.extensions.access import Access
from oven_app.extensions.registry import Fragment, Handler, MaybeAsync, SlashCommand
from oven_app.sessions.store import Store
from oven_app.state import Row

C = TypeVar("C", bound=Command)


class Adding(Access):
    """Adding things."""

    def add_tool(self, tool: Tool | Callable[..., Any], *, deferred: bool = False) -> None:
        """A later tool replaces an earlier one of the same name.

        A deferred tool adds nothing to a request: the model finds it with `tool_search`.
        """
        tool = as_tool(tool)
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", tool.name):  # or every request would fail
            raise ValueError(
                f"providers refuse the tool name {tool.name!r}: use up to 64 of A-Z a-z 0-9 _ -"
            )
        slots = self.registry.deferred_tools if deferred else self.registry.tools
        slots.add(self._version, tool)

    def remove_tool(self, name: str) -> None:
        """Take back a tool that this extension added."""
        for slots in (self.registry.tools, self.registry.deferred_tools):
            slots.drop(self._version, lambda tool: tool.name == name)

    def add_command(
        self, kind: type[C], handler: Callable[[C], Any], *, exclusive: bool = False
    ) -> None:
        """Handle a command. The result is the reply, unless it is a `Command` to run instead.

        An exclusive handler has the conversation to itself: it queues and can be cancelled.
        """
        named = Handler(self._contain.command(handler), exclusive)
        self.registry.commands.add(self._version, (kind, named))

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
        named = Handler(self._contain.command(handler), exclusive)
        complete = complete and self._contain.hook(complete, lambda _: ())
        command = SlashCommand(_as_typed(name), description, usage, named, complete)
        self.registry.slash_commands.add(self._version, command, order)

    def remove_slash_command(self, name: str) -> None:
        """Take back a slash command that this extension added."""
        self.registry.slash_commands.drop(self._version, lambda c: c.name == _as_typed(name))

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
        render = self._contain.hook(text if callable(text) else lambda: text, lambda: "", str)

        async def masked() -> str:
            return self.mask(await render())

        self.registry.fragments.add(self._version, Fragment(name, masked, live), order)

    def add_provider(self, name: str, make: Callable[[str], Provider]) -> None:
        """Serve `--model name/id`. `make` gets the id."""
        self.registry.providers.add(self._version, (name, self._contain.command(make)))

    def add_to_report(
        self, report: str, rows: Callable[[], MaybeAsync[Iterable[Row]]], *, order: int = 0
    ) -> None:
        """Rows for a report that several features write together: "doctor", "cost", "status"."""
        self.registry.reports.add(self._version, (report, self._contain.hook(rows, tuple)), order)

    def set_store(self, store: Store) -> None:
        """Keep sessions in this store. It is chosen when the app opens."""
        if missing := [name for name in vars(Store) if name[0] != "_" and not hasattr(store, name)]:
            raise TypeError(f"the store lacks {', '.join(missing)}")
        self.registry.stores.add(self._version, store)

    def add_secrets(self, values: Callable[[], Iterable[str]]) -> None:
        """Texts for `mask` to hide. `values` is called each time, so it must be quick."""
        self.registry.secrets.add(self._version, self._contain.plain(lambda: [*values()], []))

    def hide_variables(self, hook: Callable[[str, str], bool]) -> None:
        """Return True for the name and value of a variable that no child may get. Not async."""
        self.registry.hide_variable.add(self._version, self._contain.plain(hook, False))


def _as_typed(name: str) -> str:
    return name.removeprefix("/").lower()
