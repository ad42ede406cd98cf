"""Taking Python types apart."""

import inspect
from collections import abc
from collections.abc import Callable
from enum import Enum
from functools import partial
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints
from weakref import WeakKeyDictionary

import attrs

from oven.errors import OvenError
from oven.frozen import is_unbuilt

UNIONS = (Union, UnionType)
TABLES = (dict, abc.Mapping)
# What a JSON array can stand for, and the class in which it is passed on.
ARRAYS: dict[Any, type] = {
    list: list,
    set: set,
    **dict.fromkeys((frozenset, abc.Set), frozenset),
    **dict.fromkeys((tuple, abc.Sequence, abc.Collection, abc.Iterable), tuple),
}
_LIBRARIES = ("pydantic", "pydantic_core", "annotated_types")
_PYDANTIC_MARKS = ("__pydantic_validator__", "__pydantic_config__", "__get_pydantic_core_schema__")


class InvalidValue(OvenError):
    def __init__(self, path: str, problem: str) -> None:
        super().__init__(f"`{path}` {problem}" if path else f"The value {problem}")
        self.path, self.problem = path, problem


class UnusableType(OvenError):
    """No JSON value can stand for it."""


class Field(NamedTuple):
    kind: Any
    required: bool
    defaults_to_none: bool = False
    make_default: Callable[[], Any] | None = None  # where leaving it out would not give that


# Weak, as a reload replaces an extension's classes.
_fields_of_classes = WeakKeyDictionary[type, dict[str, Field]]()


def fields_of(maker: Callable[..., Any]) -> dict[str, Field]:
    """The named arguments of a function, an attrs class, a dataclass or a `TypedDict`."""
    if not isinstance(maker, type):
        return _inspect_fields(maker)
    if maker not in _fields_of_classes:
        _fields_of_classes[maker] = _inspect_fields(maker)
    return dict(_fields_of_classes[maker])


def hints_of(maker: Callable[..., Any]) -> dict[str, Any]:
    try:
        try:
            return get_type_hints(maker, include_extras=True)
        except NameError:  # a class that a function defines may still name itself
            return get_type_hints(maker, localns={maker.__name__: maker}, include_extras=True)
    except NameError as error:
        raise UnusableType(
            f"The types of {maker.__name__} name `{error.name}`, which its module does not have. "
            "Define or import that at the top of the module."
        ) from None


def _inspect_fields(maker: Callable[..., Any]) -> dict[str, Field]:
    hints = hints_of(maker)
    if (required := getattr(maker, "__required_keys__", None)) is not None:
        return {name: _key(hint, name in required) for name, hint in hints.items()}
    if isinstance(maker, type) and is_unbuilt(maker):
        fields = sorted(attrs.fields(maker), key=lambda field: field.kw_only)  # as in a signature
        return {
            each.alias: Field(hints[each.name], each.default is attrs.NOTHING, each.default is None)
            for each in fields
            if each.init
        }
    return {
        name: _argument(hints.get(name, Any), parameter.default)
        for name, parameter in inspect.signature(maker).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }


def _argument(kind: Any, default: Any) -> Field:
    if not (type(default).__name__ == "FieldInfo" and is_constraint(default)):
        return Field(kind, default is inspect.Parameter.empty, default is None)
    # As in `size: int = pydantic.Field(3, gt=0)`.
    make_default = partial(default.get_default, call_default_factory=True)
    return Field(annotated(kind, default), default.is_required(), False, make_default)


def _key(hint: Any, required: bool) -> Field:
    """The class's own list of required keys overlooks marks that are written as text."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        inner = _key(arguments[0], required)
        return inner._replace(kind=annotated(inner.kind, *arguments[1:]))
    marks = {"Required": True, "NotRequired": False, "ReadOnly": required}
    if (name := getattr(origin, "_name", "")) in marks:
        return _key(arguments[0], marks[name])
    return Field(hint, required)


def annotated(kind: Any, *notes: Any) -> Any:
    return Annotated[kind, *notes] if notes else kind


def is_record(kind: Any) -> bool:
    """Whether it is a class with fields, and brings no validation of pydantic's."""
    marks = ("__dataclass_fields__", "__required_keys__", "__attrs_attrs__")
    if not isinstance(kind, type) or any(hasattr(kind, mark) for mark in _PYDANTIC_MARKS):
        return False
    return any(hasattr(kind, mark) for mark in marks)


def is_constraint(note: object) -> bool:
    """Whether pydantic acts on this item of an `Annotated`."""
    packages = (base.__module__.partition(".")[0] for base in type(note).__mro__)
    return hasattr(note, _PYDANTIC_MARKS[-1]) or any(name in _LIBRARIES for name in packages)


def is_fixed_tuple(kind: Any) -> bool:
    return get_origin(kind) is tuple and bool(get_args(kind)) and ... not in get_args(kind)


def options_of(kind: Any) -> tuple[Any, ...]:
    """A union's types other than None, or else the type itself."""
    options = get_args(kind) if get_origin(kind) in UNIONS else (kind,)
    return tuple(option for option in options if option is not NoneType)


def choices_of(kind: Any) -> list[tuple[Any, Any]]:
    """Each choice as it is written in JSON, and as it is passed on."""
    if get_origin(kind) is Literal:
        choices = get_args(kind)
    else:
        choices = tuple(kind) if isinstance(kind, type) and issubclass(kind, Enum) else ()
    return [(each.value if isinstance(each, Enum) else each, each) for each in choices]


def mismatch(path: str, expected: str, data: object) -> InvalidValue:
    return InvalidValue(path, f"must be {expected}, not {repr(data)[:80]}")
