"""Taking here-documents out of a script, since the grammar stumbles over many ordinary ones."""

import re

from tree_sitter import Node, Parser

MAX_HEREDOCS = 100
_START = re.compile(rb"""(?<![<\d])<<(-?)[ \t]*(['"]?)(\w+)\2(?=[ \t\n;&|>])""")
# A continued line could spell one of these, or the last line, unless a space stands in between.
_MAY_RUN_SOMETHING = re.compile(rb"`|\$[(\[]|\$\{(?!\w+\})|(?<! )\\\n|\\\n\Z")
_STAND_IN = b" </dev/null "
_SUBSTITUTIONS = ("command_substitution", "process_substitution")


def without_heredocs(source: bytes, parser: Parser) -> bytes:
    """Replaces each here-document of plain text with an empty input. In doubt, replaces none."""
    result, position, places = b"", 0, list[tuple[int, int]]()
    while start := _START.search(source, position):
        strips_tabs, quote, name = start.groups()
        line_end = source.find(b"\n", start.end())
        last_line = re.compile((rb"\n\t*" if strips_tabs else rb"\n") + name + rb"(?=\n|\Z)")
        end = last_line.search(source, max(line_end, start.end()))
        if not end or len(places) == MAX_HEREDOCS:
            return source
        rest, body = source[start.end() : line_end], source[line_end : end.start() + 1]
        # In a substitution, bash also takes the name before a bracket for the end.
        ends_early = re.search(rb"\n\t*" + name + rb".*\)", body)
        runs = not quote and _MAY_RUN_SOMETHING.search(body)
        if runs or ends_early or b"<<" in rest or rest.endswith(b"\\"):
            return source
        result += source[position : start.start()]
        operator = len(result) + 1
        result += _STAND_IN + rest
        places.append((operator, len(result)))
        result, position = result + b"\n", end.end()
    if not places:
        return source
    result += source[position:]
    root = parser.parse(result).root_node
    return result if all(_was_heredoc(root, *place) for place in places) else source


def _was_heredoc(root: Node, operator: int, line_end: int) -> bool:
    """Whether the operator is outside quotes and comments, and the line really ends there."""
    sign = root.descendant_for_byte_range(operator, operator + 1)
    around = root.descendant_for_byte_range(line_end, line_end + 1) or root
    if not (sign and sign.parent and sign.parent.type == "file_redirect"):
        return False
    in_quotes = around.type in ("string", "expansion") or not around.children
    scope = _substitution_around(sign)
    in_backticks = scope is not None and scope.children[0].type == "`"
    return not (in_quotes or in_backticks) and scope == _substitution_around(around)


def _substitution_around(node: Node | None) -> Node | None:
    while node and node.type not in _SUBSTITUTIONS:
        node = node.parent
    return node
