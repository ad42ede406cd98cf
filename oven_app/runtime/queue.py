"""Input that waits for its turn."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

from oven_app.commands import Prompt, Shell, Slash, Steer
from oven_app.errors import CommandError
from oven_app.replies import TurnResult
from oven_app.runtime.mailbox import PendingCommand
from oven_app.runtime.registry import Handler
from oven_app.state import Queued


class Input(NamedTuple):
    id: int
    pending: PendingCommand
    handler: Handler | None  # None for a prompt

    def describe(self) -> Queued:
        match command := self.pending.command:
            case Prompt(text):
                joins = isinstance(command, Steer) and command.schema is None
                return Queued(self.id, "steer" if joins else "prompt", text)
            case Shell(line):
                return Queued(self.id, "command", f"!{line}")
            case Slash(name, arguments):
                return Queued(self.id, "command", f"/{name} {arguments}".strip())
            case _:
                return Queued(self.id, "command", f"/{command.tag}")

    def drop(self) -> None:
        """Tell its sender that it will not run."""
        self.pending.reply(CommandError("Cancelled.") if self.handler else TurnResult("cancelled"))


class InputQueue:
    def __init__(self, on_change: Callable[[tuple[Queued, ...]], None]) -> None:
        self._waiting: dict[int, Input] = {}
        self._described: dict[int, Queued] = {}  # once each, as the queue may be long
        self._ids = itertools.count(1)
        self._on_change = on_change

    def add(self, pending: PendingCommand, handler: Handler | None = None) -> Input:
        item = Input(next(self._ids), pending, handler)
        self._waiting[item.id], self._described[item.id] = item, item.describe()
        self._on_change(tuple(self._described.values()))
        return item

    def find(self, matches: Callable[[Input], bool] | None = None) -> list[Input]:
        return list(filter(matches, self._waiting.values()))

    def steering(self) -> list[Input]:
        return [self._waiting[id] for id, each in self._described.items() if each.kind == "steer"]

    def remove(self, item: Input) -> Input:
        del self._waiting[item.id], self._described[item.id]
        self._on_change(tuple(self._described.values()))
        return item
