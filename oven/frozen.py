"""`attrs.frozen`, put off until a class is first used.

attrs compiles methods for each class, which would be a third of oven's own start-up, and a run
uses few of its commands, events and records. To a type checker, this is `attrs.frozen` itself.

It takes no options and gives no slots. Use attrs directly for those, as the messages do.
"""

import threading
from functools import partial
from typing import TYPE_CHECKING, Any

import attrs

_building = threading.RLock()
_FIELD = type(attrs.field())
_FACTORY: Any = attrs.Factory  # a class, though its stub says otherwise


class _Unbuilt:
    """Stands where attrs will put a class attribute, and has the class built when it is read."""

    def __init__(self, kind: type, name: str) -> None:
        self._kind, self._name = kind, name

    def __get__(self, instance: object, _: type) -> Any:
        if self._name == "__init__" and instance is not None:
            return partial(self._initialise, instance)
        return self._built(instance)

    def _initialise(self, instance: object, /, *arguments: Any, **keywords: Any) -> None:
        """Most settings are left alone, and their defaults need no compiled code."""
        if arguments or keywords or (defaults := plain_defaults(self._kind)) is None:
            self._built(instance)(*arguments, **keywords)
        else:
            vars(instance).update(defaults)

    def _built(self, instance: object) -> Any:
        kind = self._kind
        with _building:
            if vars(kind).get(self._name) is self:
                del kind.__setattr__
                attrs.frozen(kind, slots=False, init=True, eq=False, repr=False)
                names = tuple(field.name for field in attrs.fields(kind) if not field.kw_only)
                kind.__match_args__ = names  # type: ignore[misc, attr-defined]
            built = vars(kind)[self._name]
        return built.__get__(instance, kind) if callable(built) else built


def plain_defaults(kind: type) -> dict[str, Any] | None:
    """Each field's default, if the class is not built yet and attrs is not needed to tell."""
    with _building:
        own = dict(vars(kind))
    if kind.__bases__ != (object,) or not isinstance(own.get("__init__"), _Unbuilt):
        return None
    fields = kind.__annotations__
    if "__attrs_post_init__" in own or "ClassVar" in repr(fields) or fields.keys() - own.keys():
        return None
    defaults = {name: own[name] for name in fields}
    return None if any(type(each) in (_FIELD, _FACTORY) for each in defaults.values()) else defaults


def _equals(self: object, other: object) -> Any:
    return vars(self) == vars(other) if type(other) is type(self) else NotImplemented


def _hash(self: object) -> int:
    return hash((type(self), *vars(self).values()))


def _repr(self: Any) -> str:
    shown = (f"{f.name}={getattr(self, f.name)!r}" for f in attrs.fields(type(self)) if f.repr)
    return f"{type(self).__name__}({', '.join(shown)})"


def _frozen(kind: Any) -> Any:
    for name in ("__init__", "__attrs_attrs__", "__match_args__", "__setattr__"):
        setattr(kind, name, _Unbuilt(kind, name))
    kind.__eq__, kind.__hash__, kind.__repr__ = _equals, _hash, _repr
    if announce := getattr(kind, "__attrs_init_subclass__", None):
        announce()
    return kind


if TYPE_CHECKING:
    from attrs import frozen as frozen
else:
    frozen = _frozen
