"""Input that waits for its turn."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

from oven_app.commands import Prompt, Shell, Slash, Steer, TurnResult
from oven_app.errors import CommandError
from oven_app.extensions.registry import Handler
from oven_app.mailbox import Letter
from oven_app.state import Queued


class Input(NamedTuple):
    id: int
    letter: Letter
    handler: Handler | None  # None for a prompt

    def describe(self) -> Queued:
        match command := self.letter.command:
            case Prompt(text):
                return Queued(self.id, "steer" if isinstance(command, Steer) else "prompt", text)
            case Shell(line):
                return Queued(self.id, "command", f"!{line}")
            case Slash(name, arguments):
                return Queued(self.id, "command", f"/{name} {arguments}".strip())
            case _:
                return Queued(self.id, "command", f"/{command.tag}")

    def drop(self) -> None:
        """Tell its sender that it will not run."""
        self.letter.reply(CommandError("Cancelled.") if self.handler else TurnResult("cancelled"))


class InputQueue:
    def __init__(self, on_change: Callable[[tuple[Queued, ...]], None]) -> None:
        self._waiting: list[Input] = []
        self._ids = itertools.count(1)
        self._on_change = on_change

    def add(self, letter: Letter, handler: Handler | None = None) -> Input:
        item = Input(next(self._ids), letter, handler)
        self._set([*self._waiting, item])
        return item

    def find(self, matches: Callable[[Input], bool] = lambda item: True) -> list[Input]:
        return [item for item in self._waiting if matches(item)]

    def steering(self) -> list[Input]:
        return self.find(lambda item: isinstance(item.letter.command, Steer))

    def remove(self, item: Input) -> Input:
        self._set(self.find(lambda other: other is not item))
        return item

    def _set(self, waiting: list[Input]) -> None:
        self._waiting = waiting
        self._on_change(tuple(item.describe() for item in waiting))
