"""What features share, without importing one another: see `api.provide` and `api.service`.

The core provides `Catalog`, `Jobs`, `Policy`, `KnownKeys`, `CurrentModel` and `Prices`. The rest
come from features, which may be switched off, so ask for them with `api.services`.
"""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from oven import Provider, Tool, ToolContext, Usage
from oven.host import Host
from oven_app.commands import Choice
from oven_app.extensions.containment import as_rows
from oven_app.runtime.masking import MaskingHost
from oven_app.runtime.registry import Fragment, Registry, SlashCommand
from oven_app.state import Row


class Confinement(NamedTuple):
    """From a sandbox: whether a call would run in it."""

    confines: Callable[[ToolContext], Awaitable[bool]]


class UndoCoverage(NamedTuple):
    """From undo: the folders that it could not bring back."""

    left_out: Callable[[], Awaitable[list[str]]]


class Completer(NamedTuple):
    """Choices for a half-typed line, or None if the line is not its kind."""

    complete: Callable[[str], Awaitable[tuple[Choice, ...] | None]]


class DiscardedUsage(NamedTuple):
    """Is told the priced usage of each attempt that led to no reply."""

    add: Callable[[Usage], None]


class Catalog:
    """What all features and extensions have added, to read only."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry

    def deferred_tools(self) -> dict[str, Tool]:
        return {tool.name: tool for tool in self._registry.deferred_tools}

    def slash_commands(self) -> dict[str, SlashCommand]:
        return self._registry.slash_commands_by_name()

    def fragments(self) -> list[Fragment]:
        return list(self._registry.fragments)

    def providers(self) -> dict[str, Callable[[str], Provider]]:
        return dict(self._registry.providers)

    def secrets(self) -> set[str]:
        return self._registry.secret_values()

    def masking(self, host: Host) -> Host:
        """A host whose processes print masks in place of secrets."""
        return MaskingHost(host, secrets) if (secrets := self.secrets()) else host

    async def report(self, name: str) -> list[Row]:
        reports = self._registry.reports
        return list(as_rows([row for of, rows in reports if of == name for row in await rows()]))
