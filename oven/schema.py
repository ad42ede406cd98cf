"""Python types as JSON Schema, and the check of written data against those types."""

import inspect
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints
from weakref import WeakKeyDictionary

from oven.errors import OvenError
from oven.frozen import plain_defaults
from oven.values import is_tagged, members

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean"}
_EXPECTED = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}


class InvalidValue(OvenError):
    def __init__(self, path: str, problem: str) -> None:
        super().__init__(f"`{path}` {problem}" if path else f"The value {problem}")
        self.path = path


class Field(NamedTuple):
    kind: Any
    required: bool
    defaults_to_none: bool = False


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
    if isinstance(maker, type) and (defaults := plain_defaults(maker)) is not None:
        return {name: Field(hints[name], False, each is None) for name, each in defaults.items()}
    return {
        name: Field(
            hints.get(name, Any), parameter.default is parameter.empty, parameter.default is None
        )
        for name, parameter in inspect.signature(maker).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }


def object_schema(fields: Mapping[str, Field], *, nullable: bool = False) -> dict[str, Any]:
    """A model can leave out what is None by default, so there null appears only if `nullable`."""
    return {
        "type": "object",
        "properties": {
            name: _schema_of(field.kind, nullable, nullable or not field.defaults_to_none)
            for name, field in fields.items()
        },
        "required": [name for name, field in fields.items() if field.required],
    }


def schema_of(kind: Any, *, nullable: bool = False) -> dict[str, Any]:
    """Has no `$ref`, which some servers mangle. `Annotated[T, "text"]` adds a description."""
    return _schema_of(kind, nullable, shows_null=True)


def _schema_of(kind: Any, nullable: bool, shows_null: bool) -> dict[str, Any]:
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    inner = partial(schema_of, nullable=nullable)
    if kind is Any:
        return {}
    if kind is types.NoneType:
        return {"type": "null"}
    if origin is Annotated:
        return {**_schema_of(arguments[0], nullable, shows_null), "description": arguments[1]}
    if origin in (Union, types.UnionType):
        return _any_of(
            inner(each) for each in arguments if shows_null or each is not types.NoneType
        )
    if values := [value for value, _ in _choices(kind)]:
        is_uniform = len(set(map(type, values))) == 1
        return {**(inner(type(values[0])) if is_uniform else {}), "enum": values}
    if kind in _SCALARS:
        return {"type": _SCALARS[kind]}
    if _is_fixed_tuple(kind):
        items = list(map(inner, arguments))
        size = {"minItems": len(items), "maxItems": len(items)}
        # With `items` too, as some servers refuse an array without.
        return {"type": "array", "prefixItems": items, "items": _any_of(items), **size}
    if origin in (list, tuple, Sequence):
        return {"type": "array", "items": inner(arguments[0] if arguments else Any)}
    if origin in (dict, Mapping):
        # Servers that constrain decoding take the default for false, and allow only `{}`.
        return {"type": "object", "additionalProperties": True}
    if family := members(kind):
        return {"anyOf": [_class_schema(member, nullable) for member in family.values()]}
    return _class_schema(kind, nullable)


def _any_of(schemas: Iterable[dict[str, Any]]) -> dict[str, Any]:
    options = list({repr(schema): schema for schema in schemas}.values())
    return options[0] if len(options) == 1 else {"anyOf": options}


def _class_schema(kind: Any, nullable: bool) -> dict[str, Any]:
    schema = object_schema(_class_fields(kind), nullable=nullable)
    if is_tagged(kind):
        schema["properties"]["type"] = {"const": kind.tag}
        schema["required"].append("type")
    return schema


def parse_fields(
    data: object, fields: Mapping[str, Field], path: str = "", *, exact: bool = False
) -> dict[str, Any]:
    """Checked keyword arguments. A null that an optional field cannot hold counts as left out."""
    if not isinstance(data, Mapping):
        raise _mismatch(path, "a table of keys and values", data)
    prefix = f"{path}." if path else ""
    for name in data:
        if name not in fields:
            raise InvalidValue(f"{prefix}{name}", f"is not known; use {', '.join(fields)}")
    for name, field in fields.items():
        if field.required and name not in data:
            raise InvalidValue(prefix + name, "is missing")
    parsed = {}
    for name, value in data.items():
        try:
            parsed[name] = parse(value, fields[name].kind, prefix + name, exact=exact)
        except InvalidValue:
            if value is not None or fields[name].required or exact:
                raise
    return parsed


def parse(data: Any, kind: Any, path: str = "", *, exact: bool = False) -> Any:
    """`data` as a `kind`, or `InvalidValue` naming the part that is wrong.

    A valid value is never altered. cattrs would turn "false" into True and a list into its repr;
    here only the spellings that can mean one thing are converted, and none if `exact`: "3",
    "true", and a choice in another letter case.
    """
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if kind is Any or (data is None and kind is types.NoneType):
        return data
    if origin is Annotated:
        return parse(data, arguments[0], path, exact=exact)
    if origin in (Union, types.UnionType):
        return _parse_union(data, arguments, path, exact)
    if choices := _choices(kind):
        return _parse_choice(data, choices, path, exact)
    if kind in _SCALARS:
        return _parse_scalar(data, kind, path, exact)
    if origin in (list, tuple, Sequence):
        items = _parse_items(data, kind, path, exact)
        return items if origin is list else tuple(items)
    if origin in (dict, Mapping):
        return _parse_table(data, kind, path, exact)
    if is_tagged(kind) and isinstance(data, Mapping) and data.get("type") == kind.tag:
        data = {name: value for name, value in data.items() if name != "type"}
    return kind(**parse_fields(data, _class_fields(kind), path, exact=exact))


def _class_fields(kind: Any) -> dict[str, Field]:
    if hasattr(kind, "__attrs_attrs__") or hasattr(kind, "__dataclass_fields__"):
        return fields_of(kind)
    raise OvenError(
        f"{kind!r} has no JSON form. Use str, int, float, bool, Literal, an Enum, a list, "
        "a dict, an attrs class or a dataclass."
    )


def _is_fixed_tuple(kind: Any) -> bool:
    return get_origin(kind) is tuple and bool(get_args(kind)) and ... not in get_args(kind)


def _choices(kind: Any) -> list[tuple[Any, Any]]:
    """Each choice as it is written in JSON, and as it is passed on."""
    if get_origin(kind) is Literal:
        choices = get_args(kind)
    else:
        choices = tuple(kind) if isinstance(kind, type) and issubclass(kind, Enum) else ()
    return [(each.value if isinstance(each, Enum) else each, each) for each in choices]


def _parse_choice(data: Any, choices: list[tuple[Any, Any]], path: str, exact: bool) -> Any:
    for value, choice in choices:
        # In Python, True equals 1.
        if data is choice or (data == value and isinstance(data, bool) == isinstance(value, bool)):
            return choice
    near = [choice for value, choice in choices if str(data).casefold() == str(value).casefold()]
    if len(near) == 1 and data is not None and not exact:
        return near[0]
    raise _mismatch(path, f"one of {', '.join(str(value) for value, _ in choices)}", data)


def _parse_items(data: Any, kind: Any, path: str, exact: bool) -> list[Any]:
    if not isinstance(data, list | tuple):
        raise _mismatch(path, "a list", data)
    arguments = get_args(kind) or (Any,)
    kinds = arguments if _is_fixed_tuple(kind) else arguments[:1] * len(data)
    if len(kinds) != len(data):
        raise _mismatch(path, f"a list of exactly {len(kinds)}", data)
    return [parse(item, kinds[at], f"{path}[{at}]", exact=exact) for at, item in enumerate(data)]


def _parse_table(data: Any, kind: Any, path: str, exact: bool) -> dict[Any, Any]:
    if not isinstance(data, Mapping):
        raise _mismatch(path, "a table of keys and values", data)
    key_kind, item_kind = get_args(kind) or (Any, Any)
    table = {}
    for written, item in data.items():
        # JSON can write a key only as text, so "1" is the exact form of the key 1.
        key = written if key_kind is str else parse(written, key_kind, f"{path}.{written}")
        if key in table:
            raise InvalidValue(f"{path}.{written}", "repeats an earlier key")
        table[key] = parse(item, item_kind, f"{path}.{written}", exact=exact)
    return table


def _parse_union(data: Any, options: tuple[Any, ...], path: str, exact: bool) -> Any:
    """An option that the value fits as it is goes before one that would convert it."""
    if type(data) in options:
        return data
    options = tuple(option for option in options if option is not types.NoneType)
    for as_it_is in (True,) if exact else (True, False):
        failures = []
        for option in options:
            try:
                return parse(data, option, path, exact=as_it_is)
            except InvalidValue as failure:
                failures.append(failure)
    raise failures[0]


def _parse_scalar(data: Any, kind: type, path: str, exact: bool) -> Any:
    if type(data) is kind or (kind is str and isinstance(data, str)):  # a StrEnum is text too
        return data
    if kind is float and type(data) is int:
        return float(data) if abs(data) <= 2**53 else data  # beyond, a float would round it
    spelling = "" if exact else str(data).strip().lower()
    if kind is bool and spelling in ("true", "false"):
        return spelling == "true"
    if kind in (int, float):
        with suppress(ValueError):
            return kind(spelling.removesuffix(".0"))
    raise _mismatch(path, _EXPECTED[kind], data)


def _mismatch(path: str, expected: str, data: object) -> InvalidValue:
    return InvalidValue(path, f"must be {expected}, not {repr(data)[:80]}")
