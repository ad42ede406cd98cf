"""Types, defaults and comments as the source spells them, the same in every Python version."""

import ast
import inspect
import re
import textwrap
from typing import NamedTuple

import attrs


class Field(NamedTuple):
    name: str
    kind: str
    default: str
    comment: str


def parsed(thing):
    source = textwrap.dedent(inspect.getsource(thing))
    return ast.parse(source).body[0], source.splitlines()


def own_doc(thing):
    return " ".join((ast.get_docstring(parsed(thing)[0]) or "").split())


def fields(kind):
    """Of an attrs class, with those that it inherits."""
    written = {}
    for base in reversed(kind.__mro__[:-1]):
        node, lines = parsed(base)
        for item in node.body:
            if isinstance(item, ast.AnnAssign):
                written[item.target.id] = ast.unparse(item.annotation), _comment(item, lines)
    return [
        Field(field.name, written[field.name][0], _default(field), written[field.name][1])
        for field in attrs.fields(kind)
    ]


def signature(function):
    node, _ = parsed(function)
    arguments = re.sub(r"^self(, )?", "", ast.unparse(node.args))
    prefix = "await " if isinstance(node, ast.AsyncFunctionDef) else ""
    returned = ast.unparse(node.returns)
    return f"{prefix}api.{node.name}({arguments})" + (f" -> {returned}" * (returned != "None"))


def _comment(item, lines):
    """The one beside a field, or else those right above it."""
    if beside := lines[item.end_lineno - 1][item.end_col_offset :].partition("# ")[2]:
        return beside
    start = end = item.lineno - 1
    while lines[start - 1].lstrip().startswith("#"):
        start -= 1
    return " ".join(line.strip().removeprefix("# ") for line in lines[start:end])


def _default(field):
    if field.default is attrs.NOTHING:
        return ""
    value = field.default.factory() if isinstance(field.default, attrs.Factory) else field.default
    if attrs.has(type(value)):
        return f"{type(value).__name__}()"
    return f'"{value}"' if isinstance(value, str) else "[]" if value == () else repr(value)
