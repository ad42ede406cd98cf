"""Schemas and validation by pydantic, with its errors in oven's words. Slow to import."""

import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Annotated, Any, get_args, get_origin

import pydantic
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from oven import jsontext
from oven.schema.kinds import (
    ARRAYS,
    TABLES,
    InvalidValue,
    UnusableType,
    annotated,
    mismatch,
    options_of,
)
from oven.schema.references import Schema, without_references

ANY = pydantic.TypeAdapter[Any](Any)
MAX_PROBLEMS = 10
# By the start of an error's type. pydantic says what is wrong, but not what would be right.
_FORMS = {
    "date": 'a date like "2026-03-01"',
    "datetime": 'a date and time like "2026-03-01T14:30:00Z"',
    "time": 'a time like "14:30:00"',
    "time_delta": 'a duration like "PT1H30M"',
    "path": "a path, as text",
}
_EXACT = "A decimal number, with every digit kept"  # also marks a `Decimal` in a schema
_ADVICE = (
    "Use a type that JSON can hold, such as str, a number, a date, a list, a dict, a TypedDict, "
    "a dataclass, an attrs class or a pydantic model."
)


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False  # it would repeat the field's name, in every request

    def decimal_schema(self, schema: Any) -> Schema:
        form = super().decimal_schema(schema)
        for option in form.get("anyOf", ()):
            if option.get("type") == "string":
                option["description"] = _EXACT
        return form


class _Adapted:
    def __init__(self, kind: Any) -> None:
        self._kind = kind
        self.adapter: pydantic.TypeAdapter[Any] | None = None
        self._problem = ""
        try:
            self.adapter = pydantic.TypeAdapter(_as_constraints(kind))
        except (pydantic.PydanticUserError, TypeError) as error:
            self._problem = _first_sentence(error)

    @cached_property
    def schema(self) -> Schema:
        problem = self._problem
        if self.adapter:
            try:
                schema = self.adapter.json_schema(schema_generator=_Untitled)
            except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation) as error:
                problem = _first_sentence(error)
            else:
                schema.pop("title", None)
                forms = {f"#/$defs/{name}": form for name, form in schema.pop("$defs", {}).items()}
                return without_references(schema, forms)
        name = self._kind.__name__ if isinstance(self._kind, type) else self._kind
        raise UnusableType(f"{name} has no JSON form ({problem}). {_ADVICE}")


_remembered = lru_cache(maxsize=512)(_Adapted)


def _adapted(kind: Any) -> _Adapted:
    try:
        return _remembered(kind)
    except TypeError:  # an item of an `Annotated` has no hash
        return _Adapted(kind)


def knows(kind: Any) -> bool:
    """It does not know attrs classes, nor `typing.TypedDict` before Python 3.12."""
    return _adapted(kind).adapter is not None


def schema_of(kind: Any) -> Schema:
    return _adapted(kind).schema


def parse(data: Any, kind: Any, path: str, exact: bool) -> Any:
    adapted = _adapted(kind)
    schema = adapted.schema  # raises if there is no adapter

    def validate(value: Any) -> Any:
        assert adapted.adapter
        # As JSON, where even a strict model takes text for a date.
        return adapted.adapter.validate_json(jsontext.dumps(value), strict=exact or None)

    if (converted := _converted(data, schema, path)) != data and not exact:
        with suppress(pydantic.ValidationError):  # a validator may take it as it is
            return validate(data)
        data = converted
    return _checked(validate, data, path)


def schema_of_constraints(kind: Any) -> Schema:
    """For an `Annotated` whose type pydantic does not know."""
    shape = ("type", "items", "additionalProperties", "uniqueItems")
    return {key: value for key, value in schema_of(_shell(kind)).items() if key not in shape}


def check_constraints(value: Any, kind: Any, path: str) -> Any:
    """Likewise. The value has been parsed as that type."""
    adapter = _adapted(_shell(kind)).adapter
    return (
        _checked(adapter.validate_python, value, path) if adapter and value is not None else value
    )


def _shell(kind: Any) -> Any:
    """The same constraints on only the outermost container."""
    inner, *notes = get_args(kind)
    outermost = [get_origin(option) for option in options_of(inner)]
    shell = outermost[0] if len(outermost) == 1 else None
    return annotated(dict if shell in TABLES else ARRAYS.get(shell, Any), *notes)


def _as_constraints(kind: Any) -> Any:
    """Outside a model, pydantic warns of a `Field` that has a default or an alias."""
    if get_origin(kind) is not Annotated:
        return kind
    inner, *notes = get_args(kind)
    kept = []
    for note in notes:
        if not isinstance(note, FieldInfo):
            kept.append(note)
            continue
        told = pydantic.Field(
            description=note.description,
            examples=note.examples,
            json_schema_extra=note.json_schema_extra,
            discriminator=None if inner is Any else note.discriminator,
        )
        kept += [*note.metadata, told]
    return annotated(inner, *kept)


def _converted(data: Any, schema: Any, path: str) -> Any:
    """With what oven converts and pydantic does not: a choice's case, and null for a default."""
    options = _options(schema)
    if isinstance(data, str) and all("enum" in each or "const" in each for each in options):
        choices = (choice for each in options for choice in each.get("enum", [each.get("const")]))
        near = [each for each in choices if str(each).casefold() == data.casefold()]
        return near[0] if len(near) == 1 and near[0] is not None else data
    if isinstance(data, float) and any(each.get("description") == _EXACT for each in options):
        _refuse_rounded(data, path)
    if len(options) != 1:
        return data
    [form] = options
    if isinstance(data, list) and "prefixItems" not in form:
        return [_converted(each, form.get("items"), f"{path}[{n}]") for n, each in enumerate(data)]
    if not isinstance(data, dict):
        _refuse_guesses(data, form, path)
        return data
    known, rest = form.get("properties", {}), form.get("additionalProperties")
    optional = known.keys() - form.get("required", ())
    return {
        name: _converted(value, known.get(name, rest), _within(path, name))
        for name, value in data.items()
        if not (value is None and name in optional and _refuses_null(known[name]))
    }


def _refuse_guesses(data: Any, form: Schema, path: str) -> None:
    """pydantic would read true as 1, and "20260301" as seconds since 1970."""
    if isinstance(data, bool) and form.get("type") in ("integer", "number"):
        raise mismatch(path, "a number", data)
    if form.get("format") in ("date", "date-time") and re.fullmatch(r"[-+]?[\d.]+", str(data)):
        raise mismatch(path, _FORMS[form["format"].replace("-", "")], data)


def _refuse_rounded(number: float, path: str) -> None:
    """JSON was read into a float, so the digits beyond those that it holds are not the model's."""
    if float(f"{number:.{sys.float_info.dig}g}") != number:
        raise InvalidValue(path, "has too many digits for a JSON number; send it as a string")


def _within(path: str, name: object) -> str:
    return f"{path}.{name}" if path else str(name)


def _options(schema: Any) -> list[Schema]:
    options = schema.get("anyOf", [schema]) if isinstance(schema, dict) else [{}]
    return [each for each in options if each.get("type") != "null"]


def _refuses_null(schema: Schema) -> bool:
    return all(each.get("type", "null") != "null" for each in schema.get("anyOf", [schema]))


def _checked(validate: Callable[[Any], Any], data: Any, path: str) -> Any:
    try:
        return validate(data)
    except pydantic.ValidationError as error:
        found = error.errors(include_url=False, include_context=False)
    by_place: dict[str, dict[str, None]] = {}  # several at one place are from a union's options
    for each in found[:MAX_PROBLEMS]:
        by_place.setdefault(_place(each, data, path), {})[_problem(each)] = None
    first, *others = (InvalidValue(at, ", or else ".join(said)) for at, said in by_place.items())
    more = [f"and {len(found) - MAX_PROBLEMS} more"] if len(found) > MAX_PROBLEMS else []
    raise InvalidValue(first.path, "; ".join([first.problem, *map(str, others), *more]))


def _place(error: Any, data: Any, path: str) -> str:
    """pydantic's location also names the options of unions, which the model never wrote."""
    steps = error["loc"]
    for at, step in enumerate(steps, 1):
        is_absent = at == len(steps) and error["type"].startswith("missing")
        if isinstance(data, dict) and (step in data or is_absent):
            path, data = _within(path, step), data.get(step)
        elif isinstance(data, list) and isinstance(step, int):
            path, data = f"{path}[{step}]", data[step] if step < len(data) else None
    return path


def _problem(error: Any) -> str:
    if error["type"].startswith("missing"):
        return "is missing"
    if error["type"] == "extra_forbidden":
        return "is not known; leave it out"
    words = re.sub(r"^(Value error|Assertion failed), ", "", error["msg"]).rstrip(".")
    malformed = re.fullmatch(r"(.+?)_(type|parsing|from_date.*)", error["type"])
    if malformed and malformed[1] in _FORMS:
        return mismatch("", _FORMS[malformed[1]], error["input"]).problem
    if not (demand := re.match(r"\w+(?: input)? should (.*)", words)) or words != error["msg"]:
        return f"is refused: {words}"
    got = error["input"]
    shown = "" if isinstance(got, dict | list | tuple | set) else f" (got {repr(got)[:80]})"
    return f"must {demand[1].replace(' after validation', '')}{shown}"


def _first_sentence(error: Exception) -> str:
    return re.split(r"\.\s|\n", str(error))[0].rstrip(".")
