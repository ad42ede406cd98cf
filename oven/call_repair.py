"""A call as a model wrote it, put into the form that its tool declares.

Only what would be refused is changed, and only where it can mean one thing. The rest stays as it
is, so that the model gets the usual error.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any

from attrs import evolve

from oven import loose_json
from oven.dialects import ARGUMENT_NAMES, FOREIGN_TOOLS, IDLE_ARGUMENTS, translate_values
from oven.messages import ToolCall
from oven.tooling import Tool

Schema = Mapping[str, Any]

_TYPES: dict[type, tuple[str, ...]] = {
    str: ("string",),
    bool: ("boolean",),
    int: ("integer", "number"),
    float: ("number",),
    list: ("array",),
    dict: ("object",),
    type(None): ("null",),
}
_MAX_REFERENCES = 32  # followed for one value; schemas may refer to themselves


def tool_meant(name: str, names: Collection[str]) -> str | None:
    """The one of `names` that a model means by `name`."""
    if name in names:
        return name
    key = _fold(re.sub(r"^(functions|tools?|default_api)[.:]", "", name.strip()))
    alike = [each for each in names if _fold(each) == key]
    if not alike and (foreign := FOREIGN_TOOLS.get(key)) and foreign.is_callable:
        alike = [each for each in names if each == foreign.ours]
    return alike[0] if len(alike) == 1 else None


def repair(call: ToolCall, tools: Mapping[str, Tool]) -> ToolCall:
    if not (name := tool_meant(call.name, tools)):
        return call
    if call.problem:
        return evolve(call, name=name)
    tool = tools[name]
    schema = tool.spec.parameters
    # A tool with no check of its own, such as an MCP server's, may take names that it omits.
    fitter = _Fitter(name, schema, refuses_unknown=tool.parse is not dict)
    arguments = fitter.fit(call.arguments, schema)
    if fitter.refuses_unknown:
        arguments = translate_values(name, call.name, arguments, schema.get("properties", {}))
    return evolve(call, name=name, arguments=arguments)


class _Fitter:
    def __init__(self, tool_name: str, root: Schema, *, refuses_unknown: bool) -> None:
        self.refuses_unknown = refuses_unknown
        self._root = root
        self._idle = IDLE_ARGUMENTS.get(tool_name, ()) if refuses_unknown else ()

    def fit(self, value: Any, schema: object) -> Any:
        options = self._options(schema)
        if not _fitting(value, options):
            value = _converted(value, options)
        if isinstance(value, dict | list) and len(fitting := _fitting(value, options)) == 1:
            if isinstance(value, dict):
                return self._fit_object(value, fitting[0])
            if "prefixItems" not in fitting[0]:
                return [self.fit(item, fitting[0].get("items")) for item in value]
        return value

    def _fit_object(self, written: dict[str, Any], schema: Schema) -> dict[str, Any]:
        known, required = schema.get("properties"), schema.get("required")
        if not isinstance(known, dict):
            return written
        is_closed = self.refuses_unknown or schema.get("additionalProperties") is False
        wanted = known if is_closed else required if isinstance(required, list) else ()
        fitted: dict[str, Any] = {}
        for name, value in written.items():
            if name not in known:
                if _fold(name) in self._idle:
                    continue
                meant = _argument_meant(name, wanted)
                # Two values for one argument leave it open which is meant.
                if meant and written.get(meant, fitted.get(meant, value)) == value:
                    name = meant
            fitted[name] = self.fit(value, known.get(name))
        return fitted

    def _options(self, schema: object) -> list[Schema]:
        """The alternatives that a schema leaves. What is not understood allows anything."""
        options: list[Schema] = []
        waiting, references = [schema], 0
        while waiting:
            match waiting.pop():
                case {"$ref": str(path)} if references < _MAX_REFERENCES:
                    references += 1
                    waiting.append(self._follow(path))
                case dict(typed) if "type" in typed:
                    options.append(typed)
                case {"anyOf": list(several)} | {"oneOf": list(several)}:
                    waiting += several
                case other:
                    options.append(other if isinstance(other, dict) else {})
        return options

    def _follow(self, path: str) -> object:
        found: object = self._root if path.startswith("#") else None
        for name in path.split("/")[1:]:
            found = found.get(name) if isinstance(found, dict) else None
        return found


def _fitting(value: object, options: list[Schema]) -> list[Schema]:
    names = _TYPES.get(type(value), ())

    def allows(kind: object) -> bool:
        return any(each in names for each in (kind if isinstance(kind, list) else [kind]))

    return [option for option in options if "type" not in option or allows(option["type"])]


def _converted(value: Any, options: list[Schema]) -> Any:
    """A list or number that came as text, or text that came as a whole number."""
    try:
        other = str(value) if type(value) is int else value
        other = loose_json.loads(value) if isinstance(value, str) else other
    except ValueError:
        return value
    return other if _fitting(other, options) and loose_json.is_shallow(other) else value


def _argument_meant(name: str, wanted: Collection[Any]) -> str | None:
    key, names = _fold(name), [each for each in wanted if isinstance(each, str)]
    alike = [each for each in names if _fold(each) == key]
    alike = alike or [each for each in names if key in ARGUMENT_NAMES.get(each, ())]
    return alike[0] if len(alike) == 1 else None


def _fold(name: str) -> str:
    return name.replace("_", "").lower()
