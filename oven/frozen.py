"""`attrs.frozen`, put off until a class is first used.

attrs compiles methods for each class, which would be a third of oven's own start-up, and a run
uses few of its commands, events and records. To a type checker, this is `attrs.frozen` itself.

It takes no options and gives no slots. Use attrs directly for those, as the messages do.
"""

import threading
from typing import TYPE_CHECKING, Any

import attrs

_building = threading.RLock()


class _Unbuilt:
    """Stands where attrs will put a class attribute, and has the class built when it is read."""

    def __init__(self, kind: type, name: str) -> None:
        self._kind, self._name = kind, name

    def __get__(self, instance: object, _: type) -> Any:
        kind = self._kind
        with _building:
            if vars(kind)[self._name] is self:
                attrs.frozen(kind, slots=False, init=True, eq=False, repr=False)
                names = tuple(field.name for field in attrs.fields(kind) if not field.kw_only)
                kind.__match_args__ = names  # type: ignore[misc, attr-defined]
        built = vars(kind)[self._name]
        return built.__get__(instance, kind) if callable(built) else built


def _equals(self: object, other: object) -> Any:
    return vars(self) == vars(other) if type(other) is type(self) else NotImplemented


def _hash(self: object) -> int:
    return hash((type(self), *vars(self).values()))


def _repr(self: Any) -> str:
    shown = (f"{f.name}={getattr(self, f.name)!r}" for f in attrs.fields(type(self)) if f.repr)
    return f"{type(self).__name__}({', '.join(shown)})"


def _frozen(kind: Any) -> Any:
    for name in ("__init__", "__attrs_attrs__", "__match_args__"):
        setattr(kind, name, _Unbuilt(kind, name))
    kind.__eq__, kind.__hash__, kind.__repr__ = _equals, _hash, _repr
    if announce := getattr(kind, "__attrs_init_subclass__", None):
        announce()
    return kind


if TYPE_CHECKING:
    from attrs import frozen as frozen
else:
    frozen = _frozen
