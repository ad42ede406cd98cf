"""Everything that features have registered, each item with its owner."""

import bisect
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import Any, Generic, NamedTuple, TypeAlias, TypeGuard, TypeVar

from oven import Hooks, Provider, Tool, UserMessage, hooks
from oven_app.commands import Command
from oven_app.replies import Choice, TurnResult
from oven_app.sessions.store import Store
from oven_app.stages import Stage
from oven_app.state import Row

T = TypeVar("T")
MaybeAsync: TypeAlias = T | Awaitable[T]


def is_awaitable(value: object) -> TypeGuard[Awaitable[Any]]:
    """Several times faster than `inspect.isawaitable`, and it is asked of every hook's result."""
    return hasattr(value, "__await__") and not isinstance(value, type)


async def resolved(value: MaybeAsync[T]) -> T:
    return await value if is_awaitable(value) else value  # type: ignore[return-value]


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
    render: Callable[[], Awaitable[str]]  # not masked: see `Catalog.render`
    live: bool


class Slots(Generic[T]):
    """Items by their stage, then their `order`, and among equals by age."""

    def __init__(self) -> None:
        # Side by side, as a tuple for each of an app's 250 items would burden the collector.
        self._places: list[tuple[int, int]] = []
        self._owners: list[object] = []
        self._values: list[T] = []
        self._items: tuple[T, ...] | None = ()  # to iterate over; None after a change

    def add(self, owner: object, item: T, stage: Stage | None = None, order: int = 0) -> None:
        place = stage.rank if stage else 0, order
        at = bisect.bisect(self._places, place)
        self._places.insert(at, place)
        self._owners.insert(at, owner)
        self._values.insert(at, item)
        self._items = None

    def owned_by(self, owner: object) -> list[T]:
        return [self._values[at] for at in self._indexes_of(owner)]

    def in_stages(self, *stages: Stage) -> list[T]:
        ranks = {stage.rank for stage in stages}
        return [item for (rank, _), item in zip(self._places, self, strict=True) if rank in ranks]

    def drop(self, owner: object, matches: Callable[[T], bool] | None = None) -> None:
        for at in reversed(self._indexes_of(owner)):
            if not matches or matches(self._values[at]):
                del self._places[at], self._owners[at], self._values[at]
        self._items = None

    def rank(self, ranks: dict[object, int]) -> None:
        ranked = (ranks.get(owner, len(ranks)) for owner in self._owners)
        keys = list(zip(self._places, ranked, strict=True))
        order = sorted(range(len(keys)), key=keys.__getitem__)
        self._owners = [self._owners[at] for at in order]
        self._values = [self._values[at] for at in order]
        self._items = None

    def __iter__(self) -> Iterator[T]:
        if self._items is None:
            self._items = tuple(self._values)
        return iter(self._items)

    def _indexes_of(self, owner: object) -> list[int]:
        return [at for at, its_owner in enumerate(self._owners) if its_owner is owner]


class Services(Slots[object]):
    """Hooks ask for them at every step, and they seldom change."""

    def __init__(self) -> None:
        super().__init__()
        self._by_class: dict[type, tuple[Any, ...]] = {}

    def __iter__(self) -> Iterator[object]:
        if self._items is None:
            self._by_class.clear()
        return super().__iter__()

    def of_class(self, kind: type[T]) -> list[T]:
        if self._items is None or kind not in self._by_class:
            self._by_class[kind] = tuple(each for each in self if isinstance(each, kind))
        return list(self._by_class[kind])


class Registry:
    def __init__(self) -> None:
        self.tools = Slots[Tool]()
        self.deferred_tools = Slots[Tool]()
        self.commands = Slots[tuple[type[Command], Handler]]()
        self.slash_commands = Slots[SlashCommand]()
        self.fragments = Slots[Fragment]()
        self.providers = Slots[tuple[str, Callable[[str], Provider]]]()
        self.services = Services()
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
            slots.rank(places)
