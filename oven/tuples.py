"""`typing.NamedTuple`, with the compiling put off until the first value is made.

A start defines some seventy named tuples and uses a third of them. To a type checker, this is
`typing.NamedTuple` itself. For a generic one, use that.
"""

import typing
from collections import namedtuple
from typing import TYPE_CHECKING, Any

_METHODS = [
    name for name, value in vars(namedtuple("Any", "")).items() if hasattr(value, "__get__")
]


class _Pending:
    """Stands for each field and method of one class. Reading any of them makes them all."""

    __slots__ = ("_kind", "_name")

    def __init__(self, kind: Any, name: str) -> None:
        self._kind, self._name = kind, name

    def __get__(self, instance: object, owner: type) -> Any:
        kind = self._kind
        made: Any = namedtuple(kind.__name__, kind._fields)  # type: ignore[misc]
        made.__new__.__defaults__ = tuple(kind._field_defaults.values())
        made.__new__.__annotations__ = kind.__annotations__
        for name, value in list(vars(kind).items()):
            if isinstance(value, _Pending):
                setattr(kind, name, vars(made)[name])
        return vars(kind)[self._name].__get__(instance, owner)


class _Maker(type):
    def __new__(cls, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> Any:
        if not bases:
            return super().__new__(cls, name, bases, body)
        kind: Any = type(name, (tuple,), {"__slots__": (), **body})
        kind.__orig_bases__ = (typing.NamedTuple,)  # by which cattrs knows one
        kind._fields = fields = tuple(kind.__annotations__)
        kind.__match_args__ = fields  # type: ignore[misc]
        kind._field_defaults = {field: body[field] for field in fields if field in body}
        for each in (*fields, *(method for method in _METHODS if method not in body)):
            setattr(kind, each, _Pending(kind, each))
        return kind


if TYPE_CHECKING:
    from typing import NamedTuple as NamedTuple
else:
    NamedTuple = _Maker("NamedTuple", (), {})
