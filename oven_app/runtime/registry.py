"""Everything that features have registered, each item with its owner."""

import bisect
import inspect
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from oven import Hooks, Provider, Tool, UserMessage, hooks
from oven_app.commands import Command
from oven_app.replies import Choice, TurnResult
from oven_app.sessions.store import Store
from oven_app.stages import Stage
from oven_app.state import Row

T = TypeVar("T")
MaybeAsync: TypeAlias = T | Awaitable[T]


async def resolved(value: MaybeAsync[T]) -> T:
    return await value if inspect.isawaitable(value) else value


class Handler(NamedTuple):
    run: Callable[[Any], Any]
    # Whether it needs the conversation to itself: it then waits in the queue and can be cancelled.
    exclusive: bool | Callable[[Any], bool]


class SlashCommand(NamedTuple):
    name: str
    description: str
    usage: str
    handler: Handler
    complete: Callable[[str], MaybeAsync[Iterable[Choice]]] | None


class Fragment(NamedTuple):
    name: str
    render: Callable[[], Awaitable[str]]
    live: bool


class Slots(Generic[T]):
    """Items by their stage, then their `order`, and among equals by age."""

    def __init__(self) -> None:
        self.entries: list[tuple[tuple[int, int], object, T]] = []
        self.owners: set[object] = set()  # so that dropping one skips the slots that it never used

    def add(self, owner: object, item: T, stage: Stage | None = None, order: int = 0) -> None:
        self.owners.add(owner)
        place = stage.rank if stage else 0, order
        bisect.insort(self.entries, (place, owner, item), key=lambda entry: entry[0])

    def owned_by(self, owner: object) -> list[T]:
        return [item for _, its_owner, item in self.entries if its_owner is owner]

    def drop(self, owner: object, matches: Callable[[T], bool] = lambda item: True) -> None:
        self.entries = [e for e in self.entries if not (e[1] is owner and matches(e[2]))]

    def __iter__(self) -> Iterator[T]:
        return iter([item for _, _, item in self.entries])


class Registry:
    def __init__(self) -> None:
        self.tools = Slots[Tool]()
        self.deferred_tools = Slots[Tool]()
        self.commands = Slots[tuple[type[Command], Handler]]()
        self.slash_commands = Slots[SlashCommand]()
        self.fragments = Slots[Fragment]()
        self.providers = Slots[tuple[str, Callable[[str], Provider]]]()
        self.services = Slots[object]()
        self.stores = Slots[Store]()
        self.reports = Slots[tuple[str, Callable[[], Awaitable[Iterable[Row]]]]]()
        self.secrets = Slots[Callable[[], Iterable[str]]]()
        self.hide_variable = Slots[Callable[[str, str], bool]]()

        self.before_request = Slots[hooks.BeforeRequest]()
        self.on_provider_error = Slots[hooks.OnProviderError]()
        self.after_reply = Slots[hooks.AfterReply]()
        self.hide_tool = Slots[hooks.HideTool]()
        self.judge = Slots[hooks.Judge]()
        self.around_calls = Slots[hooks.AroundCalls]()
        self.wrap_call = Slots[hooks.WrapCall]()
        self.before_finish = Slots[hooks.BeforeFinish]()

        self.on_input = Slots[Callable[[UserMessage], Awaitable[UserMessage | None]]]()
        self.after_turn = Slots[Callable[[TurnResult], Awaitable[None]]]()
        self.on_history = Slots[Callable[[str], Awaitable[None]]]()
        self.on_close = Slots[Callable[[], Awaitable[None]]]()

    def agent_hooks(self) -> Hooks:
        return Hooks(**{name: getattr(self, name) for name in Hooks.__match_args__})

    def slash_commands_by_name(self) -> dict[str, SlashCommand]:
        return {command.name: command for command in self.slash_commands}

    def secret_values(self) -> set[str]:
        return {value for values in self.secrets for value in values() if value}

    def rank(self, owners: list[object]) -> None:
        """Within a stage and `order`, go by the place of their owners instead of by age."""
        places = {owner: place for place, owner in enumerate(owners)}
        for slots in vars(self).values():
            slots.entries.sort(key=lambda entry: (entry[0], places.get(entry[1], len(places))))

    def drop(self, owner: object) -> None:
        for slots in vars(self).values():
            if owner in slots.owners:
                slots.owners.remove(owner)
                slots.drop(owner)
