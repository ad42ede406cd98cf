"""The definitions in a source file. Slow to import and to run: use it from a worker thread."""

import re
import threading
import time
from functools import cache, lru_cache
from hashlib import sha256
from typing import NamedTuple

from tree_sitter import Language, Node, Parser, Query, QueryCursor

from oven.tools.grammars import CPP, Grammar, grammar_for

MAX_SOURCE_CHARS = 4 * 2**20
_MAX_SECONDS = 3  # of CPU; deep nesting and syntax errors can take quadratic time
_MINIFIED_LINE_CHARS = 500
_MAX_NAME_CHARS = 100
_MAX_PREAMBLES = 200
_MAX_CACHED_FILES = 500
_CHUNK_BYTES = 16_384

# Nodes that add a keyword or a decorator to the definition inside them.
_WRAPPERS = {"decorated_definition", "export_statement", "template_declaration"}
_WRAPPERS |= {"lexical_declaration", "variable_declaration", "expression_statement"}
_WRAPPERS |= {"type_declaration", "var_declaration", "const_declaration"}
_PREAMBLES = {"comment", "line_comment", "block_comment", "attribute_item", "decorator"}
# As in `class API_EXPORT Table {`, which the grammar would take for a function.
_EXPORT_MACRO = re.compile(r"\b(class|struct) [A-Z][A-Z\d_]+(?= (?!final\b)\w+( final)? *[:{])")
_TEST_MACRO = re.compile(rb"(TYPED_)?TEST(_[FP])?\(")


class Definition(NamedTuple):
    name: str  # with those around it, such as Parser.parse_drop
    own_name: str
    depth: int
    first: int  # line, with the comments and decorators above it
    named_at: int
    last: int

    @property
    def lines(self) -> range:
        return range(self.first, self.last + 1)

    @property
    def label(self) -> str:
        return f"{self.name} {self.first}-{self.last}"


class _Parsed:
    def __init__(self) -> None:
        self.lock = threading.Lock()  # the calls of a reply often want the same file at once
        self.definitions: list[Definition] | None = None


@lru_cache(_MAX_CACHED_FILES)
def _parsed(grammar: Grammar, digest: bytes) -> _Parsed:
    return _Parsed()


def definitions_in(path: str, text: str) -> list[Definition]:
    """In the file's order, outer before inner. Lines end at LF. Empty if it cannot be parsed."""
    grammar = grammar_for(path)
    longest = min(MAX_SOURCE_CHARS, (text.count("\n") + 10) * _MINIFIED_LINE_CHARS)
    if not grammar or len(text) > longest:
        return []
    source = (_EXPORT_MACRO.sub(r"\1", text) if grammar is CPP else text).encode(errors="replace")
    parsed = _parsed(grammar, sha256(source).digest())
    with parsed.lock:
        if parsed.definitions is None:
            parsed.definitions = _parse(grammar, source)
        return parsed.definitions


def innermost(definitions: list[Definition], line: int) -> Definition | None:
    return next((each for each in reversed(definitions) if each.first <= line <= each.last), None)


@cache
def _load(grammar: Grammar) -> tuple[Language, Query]:
    language = Language(grammar.language())
    return language, Query(language, grammar.query)


def _parse(grammar: Grammar, source: bytes) -> list[Definition]:
    language, query = _load(grammar)
    deadline = time.thread_time() + _MAX_SECONDS
    earliest = time.monotonic() + _MAX_SECONDS  # this clock is read without a system call

    def is_late(*_: object) -> bool:
        return time.monotonic() > earliest and time.thread_time() > deadline

    # Fed in pieces, since the event loop can take its turn only while Python code runs.
    tree = Parser(language).parse(
        lambda start, _: source[start : start + _CHUNK_BYTES], progress_callback=is_late
    )
    matches = QueryCursor(query).matches(tree.root_node, progress_callback=is_late) if tree else []
    by_node = {captures["definition"][0]: captures for _, captures in matches}
    found: list[Definition] = []
    around: list[tuple[int, str]] = []  # the end and name of each enclosing definition
    for node in sorted(by_node, key=lambda node: (node.start_byte, -node.end_byte)):
        if is_late():
            return []
        while around and around[-1][0] <= node.start_byte:
            around.pop()
        parts = [*by_node[node].get("owner", []), *_declared(by_node[node]["name"][0])]
        own_name = ".".join(_plain(part, source) for part in parts)
        name = f"{around[-1][1]}.{own_name}" if around else own_name
        end_row, end_column = node.end_point
        lines = _first_line(node, source), parts[-1].start_point[0] + 1, end_row + bool(end_column)
        found.append(Definition(name, own_name, len(around), *lines))
        around.append((node.end_byte, name[-_MAX_NAME_CHARS * 2 :]))
    return found


def _declared(node: Node) -> list[Node]:
    """The name in a declarator of C, such as `*name(int)` or `TEST(Suite, Name)`."""
    parameters = node.child_by_field_name("parameters")
    if parameters and parameters.named_children and _TEST_MACRO.match(node.text or b""):
        return parameters.named_children
    while node.type.endswith("_declarator") and node.named_children:
        node = node.child_by_field_name("declarator") or node.named_children[-1]
    return [node]


def _plain(node: Node, source: bytes) -> str:
    """Without type arguments and pointers, and with dots between its parts."""
    name = source[node.start_byte : node.end_byte].decode(errors="replace")[:_MAX_NAME_CHARS]
    if node.type != "string" and not name.isidentifier():
        name = re.sub(r"^[*&]+('\w+ )?|(?<=\w)(<.*>|\[.*\])|\.prototype\b", "", name, flags=re.S)
        name = name.replace("::", ".")
    return " ".join(name.split())


def _first_line(node: Node, source: bytes) -> int:
    while (parent := node.parent) and parent.type in _WRAPPERS:
        if sum(child.type == node.type for child in parent.named_children[:9]) > 1:
            break  # one of a group
        node = parent
    for _ in range(_MAX_PREAMBLES):
        if not (above := node.prev_named_sibling) or above.type not in _PREAMBLES:
            break
        before = source[above.start_byte - above.start_point[1] : above.start_byte]
        if before.strip() or source.count(b"\n", above.end_byte - 1, node.start_byte) > 1:
            break  # it ends a line of code, or stands apart
        node = above
    return node.start_point[0] + 1
