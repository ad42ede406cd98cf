"""A tool's JSON Schema in the small dialect that every provider takes.

That has one type for each value and no `$ref`, union or `null`. What it cannot say goes into the
description, and the server checks the arguments in any case.
"""

import re
from typing import Any

from referencing import Registry, Resource
from referencing.exceptions import Unresolvable

from oven import jsontext
from oven.wording import clip
from oven_app.features.mcp.catalog import RemoteTool

Schema = dict[str, Any]

MAX_SCHEMA_BYTES = 30_000  # more would not fit a search's result
MAX_DESCRIPTION_CHARS = 2_000
MAX_NODES = 500
MAX_DEPTH = 8
_TYPES = ("object", "array", "string", "integer", "number", "boolean")
_BOUNDS = {
    "array": ("minItems", "maxItems"),
    "string": ("minLength", "maxLength"),
    "integer": ("minimum", "maximum"),
    "number": ("minimum", "maximum"),
}
_IN_WORDS = ("format", "pattern", "default", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_PROPERTY_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,63}")


class UnusableSchema(Exception):
    """Nobody could tell from the schema how to call the tool."""


class NotPortable(Exception):
    """A model can read the schema, but some provider would refuse it in any form."""


def vet_tools(listed: list[Any]) -> tuple[tuple[RemoteTool, ...], tuple[str, ...]]:
    """The tools that can be used, and what is wrong with the others. Slow for hundreds."""
    tools: dict[str, RemoteTool] = {}
    dropped = []
    for item in listed:
        name = item.get("name") if isinstance(item, dict) else None
        try:
            if not name or not isinstance(name, str):
                raise UnusableSchema("it has no name")
            if name in tools:
                raise UnusableSchema("another has the same name")
            tools[name] = _vet(name, item)
        except UnusableSchema as problem:
            dropped.append(f"{str(name or '?')[:80]} ({problem})")
    return tuple(tools.values()), tuple(dropped)


def _vet(name: str, item: dict[str, Any]) -> RemoteTool:
    schema = item.get("inputSchema") or {}
    if len(jsontext.dumps(schema)) > MAX_SCHEMA_BYTES:
        raise UnusableSchema(f"its schema is over {MAX_SCHEMA_BYTES:,} bytes")
    try:
        declarable = portable(schema)
    except (NotPortable, RecursionError):
        declarable = None
    description = clip(
        str(item.get("description") or item.get("title") or name), MAX_DESCRIPTION_CHARS
    )
    kept = {key: value for key, value in schema.items() if key != "$schema"}
    hints = item.get("annotations")
    read_only = isinstance(hints, dict) and hints.get("readOnlyHint") is True
    return RemoteTool(name, description, kept, declarable, read_only)


def portable(schema: Any) -> Schema:
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        raise UnusableSchema("its arguments are not an object")
    adapted = _Adapter(schema).adapt({**schema, "type": "object"}, (), 0)
    return {"properties": {}, **adapted}


class _Adapter:
    def __init__(self, root: Schema) -> None:
        self._resolver = Registry[Any]().resolver_with_root(Resource.opaque(root))
        self._nodes = 0

    def adapt(self, node: Any, trail: tuple[str, ...], depth: int) -> Schema:
        """`trail` has the references that led here."""
        if depth > MAX_DEPTH:
            raise NotPortable
        node, trail = self._flatten(node, trail)
        kinds = _types_of(node)
        if not kinds:
            raise NotPortable
        kind, result = kinds[0], Schema(type=kinds[0])
        notes = [str(node.get("description") or "")]
        notes += [f"{key}: {_text(node[key])}" for key in _IN_WORDS if node.get(key) is not None]
        if kinds[1:]:
            notes.append(f"may also be: {', '.join(kinds[1:])}")
        if choices := [choice for choice in _choices(node) if choice is not None]:
            if kinds == ["string"] and all(isinstance(c, str) and c for c in choices):
                result["enum"] = list(dict.fromkeys(choices))
            else:
                notes.append(f"one of: {_text(choices)}")
        result |= {key: node[key] for key in _BOUNDS.get(kind, ()) if type(node.get(key)) is int}
        if kind == "array":
            result["items"] = self.adapt(node.get("items"), trail, depth + 1)
        elif kind == "object" and (properties := _table(node, "properties")):
            if not all(map(_PROPERTY_NAME.fullmatch, properties)):
                raise NotPortable
            result["properties"] = {
                name: self.adapt(child, trail, depth + 1) for name, child in properties.items()
            }
            if required := [name for name in properties if name in _list(node, "required")]:
                result["required"] = required
        if description := "; ".join(filter(None, notes)):
            result["description"] = description
        return result

    def _flatten(self, node: Any, trail: tuple[str, ...]) -> tuple[Schema, tuple[str, ...]]:
        """The node with its reference, its `allOf` and its union merged into it."""
        self._nodes += 1
        if self._nodes > MAX_NODES or not isinstance(node, dict):
            raise NotPortable
        parts, entered = [], trail
        if (reference := node.get("$ref")) is not None:
            target = self._resolve(reference)
            if reference in trail:
                parts.append({"type": "object", "description": "Nests the enclosing form"})
            else:
                flat, entered = self._flatten(target, (*trail, reference))
                parts.append(flat)
        options = []
        for key in ("allOf", "anyOf", "oneOf"):
            for member in _list(node, key):
                flat, passed = self._flatten(member, trail)
                entered += passed[len(trail) :]
                if key == "allOf":
                    parts.append(flat)
                elif flat.get("type") != "null":
                    options.append(flat)
        if options:
            parts.append(_merge_any_of(options))
        own = {k: v for k, v in node.items() if k not in ("$ref", "allOf", "anyOf", "oneOf")}
        return _merge_all_of([*parts, own]), entered

    def _resolve(self, reference: Any) -> Any:
        if not isinstance(reference, str) or not re.fullmatch(r"#(/.*)?", reference):
            raise NotPortable  # an anchor, or another document
        try:
            return self._resolver.lookup(reference).contents
        except (Unresolvable, TypeError, ValueError):
            raise UnusableSchema(f"its schema lacks {reference[:80]}") from None


def _merge_all_of(parts: list[Schema]) -> Schema:
    merged = {key: value for part in parts for key, value in part.items()}
    merged["properties"] = {k: v for part in parts for k, v in _table(part, "properties").items()}
    merged["required"] = [name for part in parts for name in _list(part, "required")]
    return merged


def _merge_any_of(options: list[Schema]) -> Schema:
    """What any of the options allows, as far as the first one's type can hold it."""
    if len(options) == 1:
        return options[0]
    kinds = [kind for option in options for kind in _types_of(option)]
    alike = [option for option in options if _types_of(option)[:1] == kinds[:1]]
    merged = dict(alike[0]) if len(alike) == 1 else Schema()
    merged["type"] = kinds
    if all(map(_choices, alike)):
        merged["enum"] = [choice for option in alike for choice in _choices(option)]
    if items := [option["items"] for option in alike if "items" in option]:
        merged["items"] = {"anyOf": items}
    forms: dict[str, list[Any]] = {}
    for option in alike:
        for name, child in _table(option, "properties").items():
            if child not in forms.setdefault(name, []):
                forms[name].append(child)
    merged["properties"] = {name: {"anyOf": children} for name, children in forms.items()}
    merged["required"] = [n for n in forms if all(n in _list(one, "required") for one in alike)]
    return merged


def _types_of(node: Schema) -> list[str]:
    written = _list(node, "type") or [node.get("type")]
    if kinds := list(dict.fromkeys(kind for kind in written if kind in _TYPES)):
        return kinds
    if _table(node, "properties"):
        return ["object"]
    if "items" in node:
        return ["array"]
    choices = [choice for choice in _choices(node) if choice is not None]
    by_class = {str: "string", int: "integer", float: "number", bool: "boolean"}
    return list(dict.fromkeys(by_class[type(c)] for c in choices if type(c) in by_class))


def _choices(node: Schema) -> list[Any]:
    return _list(node, "enum") or ([node["const"]] if "const" in node else [])


def _list(node: Schema, key: str) -> list[Any]:
    return value if isinstance(value := node.get(key), list) else []


def _table(node: Schema, key: str) -> Schema:
    return value if isinstance(value := node.get(key), dict) else {}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else jsontext.dumps(value).decode()
