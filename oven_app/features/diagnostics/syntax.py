"""Syntax checks that need no server. Where a file may be valid after all, they say nothing."""

import ast
import json
import re
import sys
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING

from oven.lazy import lazy
from oven.libraries import tomlkit, tomllib, yaml
from oven_app.features.diagnostics.changes import Edit, language_of
from oven_app.features.diagnostics.problems import Problem, only_new
from oven_app.storage.files import decode_text

if TYPE_CHECKING:
    import tree_sitter
    import tree_sitter_python
else:
    tree_sitter, tree_sitter_python = lazy("tree_sitter"), lazy("tree_sitter_python")

Fault = tuple[int, str] | None  # a line and a message

# Outside quotes, as a placeholder inside them breaks no syntax.
_UNQUOTED = r"""(?m)^(?:[^"'\n]|"[^"\n]*"|'[^'\n]*')*?"""
_TEMPLATE = r"(?<!\$)\{\{[-~ ]*[.\w$/#][^\n]{0,200}\}\}|\{%[-+ ]|<%[-= ]"
_PLACEHOLDER = r"\$\{?\w|@\w+@"
_MARKS = {
    "python": _TEMPLATE,
    "yaml": _TEMPLATE,
    "json": f"{_TEMPLATE}|{_PLACEHOLDER}",
    "toml": f"{_TEMPLATE}|{_PLACEHOLDER}",
}
# Lines that a later Python may accept: type parameters, freer f-strings, t-strings and the like.
_NEWER_PYTHON = re.compile(
    r"""^\s*(type\s+\w|lazy\s+(import|from)\s|except\b.*,)|\b(def|class)\s+\w+\s*\["""
    r"""|(?i:\b(r?[ft]|[ft]r)["'])|[\[{(]\s*\*.*\bfor\b"""
)
_NEWER_PYTHON_MESSAGES = ("f-string", "unpacking cannot be used in", "multiple exception types")
_JSON_STRING = r'"(?:[^"\\\n]|\\.)*"?'
_STRICT_JSON = re.compile(r"/(package|package-lock|composer)\.json$")
_LENIENT_JSON = re.compile(
    r"\.jsonc$|/\.[^/]+/[^/]+$|/(\.|[tj]sconfig|deno|biome|turbo|devcontainer|wrangler)[^/]*$"
)


def new_syntax_errors(edit: Edit, python: tuple[int, ...] | None) -> list[Problem]:
    """`python` is the project's version, if that is known. Blocks."""
    may_be_newer = not python or python > sys.version_info[:2]
    checks: dict[str, Callable[[bytes], Fault]] = {
        "python": lambda data: _python(data, may_be_newer),
        "json": lambda data: _json(decode_text(data), edit.path),
        "toml": lambda data: _toml(decode_text(data)),
        "yaml": _yaml,
    }
    language = language_of(edit.path)

    def errors(data: bytes | None) -> list[Problem]:
        try:
            # NULs mean UTF-16, or no text at all.
            fault = checks[language](data) if data and b"\0" not in data else None
        except (RecursionError, MemoryError):  # nested too deeply for this parser
            return []
        if not (fault and data):
            return []
        text = decode_text(data)
        if re.search(f"{_UNQUOTED}(?:{_MARKS[language]})", text):
            return []
        return [Problem.at(edit.path, *fault, text.split("\n"))]

    now = errors(edit.after) if language in checks else []
    return now and only_new(now, errors(edit.before))


def _python(data: bytes, may_be_newer: bool) -> Fault:
    try:
        with warnings.catch_warnings(action="ignore"):  # they would be printed over the UI
            compile(data, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError as error:
        lines, line = decode_text(data).split("\n"), error.lineno or 1
        is_doubtful = _NEWER_PYTHON.search("".join(lines[line - 1 : line])) or any(
            words in error.msg for words in _NEWER_PYTHON_MESSAGES
        )
        if may_be_newer and is_doubtful and not isinstance(error, IndentationError):
            return _newer_python(lines)
        return line, error.msg
    return None


def _newer_python(lines: list[str]) -> Fault:
    """The grammar knows most of what is new, but lets more errors pass."""
    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_python.language()))
    node = parser.parse("\n".join(lines).encode()).root_node
    if not node.has_error:
        return None
    while not node.is_error and (inner := [each for each in node.children if each.has_error]):
        node = inner[0]
    first, last = node.start_point[0], node.end_point[0]
    # The statement may have begun some lines above, as a list of type parameters does.
    begun = node.parent.start_point[0] if node.parent and node.parent.parent else first
    if any(_NEWER_PYTHON.search(line) for line in [lines[begun], *lines[first : last + 1]]):
        return None
    return first + 1, "invalid syntax"


def _json(text: str, path: str) -> Fault:
    def without(pattern: str, text: str) -> str:
        def keep(found: re.Match[str]) -> str:
            return found[1] or "\n" * found[0].count("\n")

        return re.sub(f"({_JSON_STRING})|{pattern}", keep, text)

    if not _STRICT_JSON.search(path):
        plain = without(r"//.*|/\*(?s:.*?)(?:\*/|\Z)", text)
        is_lenient = plain != text or _LENIENT_JSON.search(path)
        text = without(r",(?=\s*[\]}])", plain) if is_lenient else plain
    decoder, space, end = json.JSONDecoder(parse_int=str), re.compile(r"\s*"), 0
    try:
        # One value after another, as logs and data sets have them.
        while (gap := space.match(text, end)) and gap.end() < len(text):
            if end and ("\n" not in gap[0] or "\n" in text[: min(end, 4_096)].split("}")[0]):
                raise json.JSONDecodeError("Extra data", text, gap.end())
            _, end = decoder.raw_decode(text, gap.end())
    except json.JSONDecodeError as error:
        return error.lineno, error.msg
    return None


def _toml(text: str) -> Fault:
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        try:
            tomlkit.parse(text)  # slower, but it knows TOML 1.1
        except tomlkit.exceptions.TOMLKitError:
            message, _, place = str(error).rpartition(" (at ")
            line = re.search(r"\d+", place)
            return int(line[0]) if line else text.rstrip().count("\n") + 1, message
    return None


def _yaml(data: bytes) -> Fault:
    """Only parsed, so that a program's own tags pass. libyaml, unlike PyYAML, allows tabs."""
    try:
        for _ in yaml.parse(data, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            pass
    except yaml.MarkedYAMLError as error:
        if error.problem_mark and "undefined tag handle" not in str(error.problem):
            return error.problem_mark.line + 1, f"{error.problem} {error.context or ''}".strip()
    except yaml.YAMLError:  # another encoding
        pass
    return None
