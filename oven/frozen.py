"""`attrs.frozen`, with the compiling put off until it pays.

attrs compiles methods for each class, which would be a third of oven's own start-up. A run uses
few of its commands, events and records, and makes one or two of most. So attrs lists a class's
fields when they are first needed, and builds the class once it has been used often. To a type
checker, this is `attrs.frozen` itself.

Its only option is `kw_only`, and it gives no slots. Use attrs directly for more, as messages do.
"""

import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

import attr
import attrs

# Compiling costs about as much as it saves on this many values.
MADE_BEFORE_BUILDING = 100

_building = threading.RLock()
_FACTORY: Any = attrs.Factory  # a class, though its stub says otherwise


class _Fields(tuple["attrs.Attribute[Any]", ...]):
    """As `attrs.fields` gives them: by position or by name."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        for field in self:
            if field.name == name:
                return field
        raise AttributeError(name)


class _ListedError(Exception):
    """Carries the fields out of attrs before it compiles anything."""


def _stop_at_fields(_: type, fields: list[Any]) -> NoReturn:
    raise _ListedError(*fields)


class _Plan:
    """For a class that is not built yet."""

    def __init__(self, kind: Any, kw_only: bool) -> None:
        self.kind, self._kw_only, self._made = kind, kw_only, 0
        self._shape: _Shape | None = None

    def list_fields(self) -> None:
        options: dict[str, Any] = {"auto_attribs": True, "frozen": True, "collect_by_mro": True}
        options |= {"kw_only": self._kw_only, "force_kw_only": False}
        try:
            attr.s(self.kind, field_transformer=_stop_at_fields, **options)
        except _ListedError as listed:
            self.kind.__attrs_attrs__ = _Fields(listed.args)

    def name_positions(self) -> None:
        names = tuple(field.name for field in self.kind.__attrs_attrs__ if not field.kw_only)
        self.kind.__match_args__ = names  # type: ignore[misc]

    def build(self) -> None:
        kind = self.kind
        fields = kind.__attrs_attrs__  # kept, as `attrs.resolve_types` may have changed them
        del kind.__setattr__
        attrs.frozen(kind, slots=False, init=True, eq=False, repr=False, kw_only=self._kw_only)
        kind.__attrs_attrs__ = fields

    def initialise(self, instance: Any, /, *arguments: Any, **keywords: Any) -> None:
        """What attrs would compile, for the usual fields and the right arguments."""
        self._made += 1
        shape = self._shape = self._shape or _Shape(self.kind)
        given = shape.bind(arguments, keywords) if self._made <= MADE_BEFORE_BUILDING else None
        if given is None or hasattr(instance, "__attrs_post_init__"):
            self.kind.__init__(instance, *arguments, **keywords)  # reading it builds the class
            return
        values = vars(instance)
        values.update(shape.defaults, **given)
        for field in shape.computed:
            value = values[field.name]
            if field.name not in given and isinstance(value, _FACTORY):
                value = value.factory(instance) if value.takes_self else value.factory()
            values[field.name] = field.converter(value) if field.converter else value
        for field in shape.validated:
            field.validator(instance, field, values[field.name])


class _Shape:
    """A class's fields, sorted by what making a value has to do for them."""

    def __init__(self, kind: Any) -> None:
        fields = kind.__attrs_attrs__
        self.defaults = {field.name: field.default for field in fields}
        self.computed = [f for f in fields if f.converter or isinstance(f.default, _FACTORY)]
        self.validated = [field for field in fields if field.validator]
        self._positions = [field.name for field in fields if not field.kw_only]
        self._required = {field.name for field in fields if field.default is attrs.NOTHING}
        self._is_usual = all(
            field.init
            and field.alias == field.name
            and type(field.converter) is not attrs.Converter
            for field in fields
        )

    def bind(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any] | None:
        """The arguments by name. None if they do not fit, or if a field is out of the ordinary."""
        given = dict(zip(self._positions, arguments, strict=False), **keywords)
        fits = self._required <= given.keys() <= self.defaults.keys()
        is_all = len(given) == len(arguments) + len(keywords)
        return given if self._is_usual and fits and is_all else None


class _Pending:
    """Stands where a class attribute will be, and has it put there when it is read."""

    __slots__ = ("_name", "_plan", "_put")

    def __init__(self, plan: _Plan, name: str, put: Callable[[_Plan], None]) -> None:
        self._plan, self._name, self._put = plan, name, put

    def __get__(self, instance: object, _: type) -> Any:
        # `inspect.signature` may pass the class itself as the instance.
        if self._name == "__init__" and isinstance(instance, self._plan.kind):
            return partial(self._plan.initialise, instance)
        kind = self._plan.kind
        with _building:
            if vars(kind).get(self._name) is self:
                self._put(self._plan)
            value = vars(kind)[self._name]
        return value.__get__(instance, kind) if callable(value) else value


_PUT_BY = {
    "__attrs_attrs__": _Plan.list_fields,
    "__match_args__": _Plan.name_positions,
    "__init__": _Plan.build,
    "__setattr__": _Plan.build,
}


def is_unbuilt(kind: object) -> bool:
    """If so, asking for its signature would build it, and asking for its fields would not."""
    return isinstance(kind, type) and isinstance(vars(kind).get("__init__"), _Pending)


def _equals(self: object, other: object) -> Any:
    return vars(self) == vars(other) if type(other) is type(self) else NotImplemented


def _hash(self: object) -> int:
    return hash((type(self), *vars(self).values()))


def _repr(self: Any) -> str:
    shown = (f"{f.name}={getattr(self, f.name)!r}" for f in attrs.fields(type(self)) if f.repr)
    return f"{type(self).__name__}({', '.join(shown)})"


def _frozen(kind: Any = None, *, kw_only: bool = False) -> Any:
    if kind is None:
        return partial(_frozen, kw_only=kw_only)
    plan = _Plan(kind, kw_only)
    for name, put in _PUT_BY.items():
        setattr(kind, name, _Pending(plan, name, put))
    kind.__eq__, kind.__hash__, kind.__repr__ = _equals, _hash, _repr
    if announce := getattr(kind, "__attrs_init_subclass__", None):
        announce()
    return kind


if TYPE_CHECKING:
    from attrs import frozen as frozen
else:
    frozen = _frozen
