"""Python types as JSON Schema, and the check of written data against those types."""

import inspect
import types
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints
from weakref import WeakKeyDictionary

from oven.errors import OvenError
from oven.values import Tagged, members

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean"}
_EXPECTED = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}


class InvalidValue(OvenError):
    def __init__(self, path: str, problem: str) -> None:
        super().__init__(f"`{path}` {problem}" if path else f"The value {problem}")
        self.path = path


class Field(NamedTuple):
    kind: Any
    required: bool


# Weak, as a reload replaces an extension's classes.
_fields_of_classes = WeakKeyDictionary[type, dict[str, Field]]()


def fields_of(maker: Callable[..., Any]) -> dict[str, Field]:
    """The named arguments of a function, an attrs class or a dataclass."""
    if not isinstance(maker, type):
        return _inspect_fields(maker)
    if maker not in _fields_of_classes:
        _fields_of_classes[maker] = _inspect_fields(maker)
    return dict(_fields_of_classes[maker])


def _inspect_fields(maker: Callable[..., Any]) -> dict[str, Field]:
    hints = get_type_hints(maker, include_extras=True)
    return {
        name: Field(hints.get(name, Any), parameter.default is parameter.empty)
        for name, parameter in inspect.signature(maker).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }


def object_schema(fields: Mapping[str, Field], *, nullable: bool = False) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {
            name: schema_of(field.kind, nullable=nullable) for name, field in fields.items()
        },
        "required": [name for name, field in fields.items() if field.required],
    }


def schema_of(kind: Any, *, nullable: bool = False) -> dict[str, Any]:
    """Has no `$ref`, which some servers mangle. `Annotated[T, "text"]` adds a description.

    A model leaves a value out rather than sending null, so null appears only if `nullable`.
    """
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    inner = partial(schema_of, nullable=nullable)
    if kind is Any:
        return {}
    if kind is types.NoneType:
        return {"type": "null"}
    if origin is Annotated:
        return {**inner(arguments[0]), "description": arguments[1]}
    if origin in (Union, types.UnionType):
        options = [inner(each) for each in arguments if nullable or each is not types.NoneType]
        return options[0] if len(options) == 1 else {"anyOf": options}
    if choices := list(_choices(kind)):
        return {"type": _SCALARS[type(choices[0])], "enum": choices}
    if kind in _SCALARS:
        return {"type": _SCALARS[kind]}
    if origin in (list, tuple, Sequence):
        return {"type": "array", "items": inner(arguments[0] if arguments else Any)}
    if origin in (dict, Mapping):
        return {"type": "object"}
    if family := members(kind):
        return {"anyOf": [_class_schema(member, nullable) for member in family.values()]}
    return _class_schema(kind, nullable)


def _class_schema(kind: Any, nullable: bool) -> dict[str, Any]:
    schema = object_schema(_class_fields(kind), nullable=nullable)
    if issubclass(kind, Tagged):
        schema["properties"]["type"] = {"const": kind.tag}
        schema["required"].append("type")
    return schema


def parse_fields(data: object, fields: Mapping[str, Field], path: str = "") -> dict[str, Any]:
    """Checked keyword arguments. Null counts as left out, where a field may be left out."""
    if not isinstance(data, Mapping):
        raise _mismatch(path, "a table of keys and values", data)
    prefix = f"{path}." if path else ""
    for name in data:
        if name not in fields:
            raise InvalidValue(f"{prefix}{name}", f"is not known; use {', '.join(fields)}")
    for name, field in fields.items():
        if field.required and name not in data:
            raise InvalidValue(prefix + name, "is missing")
    return {
        name: parse(value, fields[name].kind, prefix + name)
        for name, value in data.items()
        if value is not None or fields[name].required
    }


def parse(data: Any, kind: Any, path: str = "") -> Any:
    """`data` as a `kind`, or `InvalidValue` naming the part that is wrong.

    cattrs would turn "false" into True and a list into its repr; here only the spellings that
    can mean one thing are converted: "3", "true", and a choice in another letter case.
    """
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if kind is Any:
        return data
    if origin is Annotated:
        return parse(data, arguments[0], path)
    if origin in (Union, types.UnionType):
        return _parse_union(data, arguments, path)
    if choices := _choices(kind):
        for spelling, choice in choices.items():
            if str(data).casefold() == str(spelling).casefold():
                return choice
        raise _mismatch(path, f"one of {', '.join(map(str, choices))}", data)
    if kind in _SCALARS:
        return _parse_scalar(data, kind, path)
    if origin in (list, tuple, Sequence):
        if not isinstance(data, list | tuple):
            raise _mismatch(path, "a list", data)
        item_kind = arguments[0] if arguments else Any
        items = [parse(item, item_kind, f"{path}[{index}]") for index, item in enumerate(data)]
        return items if origin is list else tuple(items)
    if origin in (dict, Mapping):
        if not isinstance(data, Mapping):
            raise _mismatch(path, "a table of keys and values", data)
        item_kind = arguments[1] if arguments else Any
        return {key: parse(item, item_kind, f"{path}.{key}") for key, item in data.items()}
    if isinstance(data, Mapping) and data.get("type") == getattr(kind, "tag", ...):
        data = {name: value for name, value in data.items() if name != "type"}
    return kind(**parse_fields(data, _class_fields(kind), path))


def _class_fields(kind: Any) -> dict[str, Field]:
    if hasattr(kind, "__attrs_attrs__") or hasattr(kind, "__dataclass_fields__"):
        return fields_of(kind)
    raise OvenError(
        f"{kind!r} has no JSON form. Use str, int, float, bool, Literal, an Enum, a list, "
        "a dict, an attrs class or a dataclass."
    )


def _choices(kind: Any) -> dict[Any, Any]:
    if get_origin(kind) is Literal:
        return {choice: choice for choice in get_args(kind)}
    if isinstance(kind, type) and issubclass(kind, Enum):
        return {member.value: member for member in kind}
    return {}


def _parse_union(data: Any, options: tuple[Any, ...], path: str) -> Any:
    if type(data) in options:
        return data
    failures = []
    for option in options:
        try:
            if option is not types.NoneType:
                return parse(data, option, path)
        except InvalidValue as failure:
            failures.append(failure)
    raise failures[0]


def _parse_scalar(data: Any, kind: type, path: str) -> Any:
    if type(data) is kind:
        return data
    spelling = str(data).strip().lower()
    if kind is bool and spelling in ("true", "false"):
        return spelling == "true"
    if kind in (int, float):
        try:
            return kind(spelling.removesuffix(".0"))
        except ValueError:
            pass
    raise _mismatch(path, _EXPECTED[kind], data)


def _mismatch(path: str, expected: str, data: object) -> InvalidValue:
    return InvalidValue(path, f"must be {expected}, not {repr(data)[:80]}")
