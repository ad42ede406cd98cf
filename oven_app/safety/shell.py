"""A shell script taken apart into the commands it can run and the files it redirects.

tree-sitter's grammar differs from bash in places. Wherever the two could disagree about where a
word or a command ends, the script counts as unreadable.
"""

import re
from itertools import pairwise
from typing import NamedTuple

import tree_sitter_bash
from attrs import Factory, define
from tree_sitter import Language, Node, Parser

from oven_app.safety.heredocs import without_heredocs
from oven_app.safety.rules import UNKNOWN

MAX_SCRIPT_BYTES = 1_000_000
MAX_PARTS = 1_000
MAX_DEPTH = 200

_BASH = Language(tree_sitter_bash.language())
# These hide nothing: whatever they run is a command or a redirection inside them.
_TRANSPARENT = frozenset(
    (
        *("program", "list", "pipeline", "subshell", "compound_statement", "negated_command"),
        *("if_statement", "elif_clause", "else_clause", "while_statement", "do_group"),
        *("for_statement", "redirected_statement", "command", "command_name", "comment"),
        *("command_substitution", "process_substitution", "variable_assignment", "variable_name"),
        *("word", "number", "string", "string_content", "raw_string", "ansi_c_string"),
        *("concatenation", "simple_expansion", "special_variable_name", "brace_expression"),
        *("file_redirect", "file_descriptor", "herestring_redirect", "heredoc_redirect"),
        *("heredoc_start", "heredoc_body", "heredoc_content", "heredoc_end"),
    )
)
_BETWEEN_WORDS = re.compile(rb"(?:\\\n)*(?:[ \t](?:[ \t]|\\\n)*)")
_BETWEEN_COMMANDS = re.compile(rb"(?:\\\n)*(?:[ \t\n](?:[ \t\n]|\\\n)*)")
_QUOTED = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)""", re.DOTALL)

# The grammar's scanner gives what follows `{`, `{1` or `{1..` to C's `isdigit`, which past U+00FF
# reads outside its table and can crash the process. A spacer keeps such characters away.
_BEFORE_WIDE_CHARACTER = re.compile(r"\{[0-9.]*(?=[^\0-\xff])")
_SPACER = "\2"


class Word(NamedTuple):
    value: str  # without its quotes; `UNKNOWN` if it holds a variable or a substitution
    is_glob: bool = False
    assigns: bool = False


@define
class Script:
    commands: list[list[Word]] = Factory(list)  # each with the `NAME=value` words before it
    reads: list[Word] = Factory(list)
    writes: list[Word] = Factory(list)
    # For each of `writes` but those of an inner script, how many commands begin before it.
    write_places: list[int] = Factory(list)
    # It uses more of the language than is listed here, so it may do more than its parts show.
    is_opaque: bool = False
    is_readable: bool = True


def parse_script(text: str) -> Script:
    spaced = _BEFORE_WIDE_CHARACTER.sub(lambda match: match[0] + _SPACER, text)
    script, source = Script(), spaced.encode(errors="replace")
    if len(source) > MAX_SCRIPT_BYTES or any(mark in text for mark in ("\0", UNKNOWN, _SPACER)):
        return Script(is_readable=False)
    parser = Parser(_BASH)
    source = without_heredocs(source, parser)
    root = parser.parse(source).root_node
    first, last = (root.children or [root])[0], (root.children or [root])[-1]
    edges = source[: first.start_byte] + source[last.end_byte :]
    script.is_readable = not root.has_error and not edges.strip(b" \t\n")
    waiting = [(root, 0)]
    while waiting:
        node, depth = waiting.pop()
        # Each `&&` nests one level, so a long chain of them is deep too.
        if depth > MAX_DEPTH or len(script.commands) > MAX_PARTS:
            script.is_readable = False
            break
        _visit(node, source, script)
        waiting += ((child, depth + 1) for child in reversed(node.named_children))
    return script


def _visit(node: Node, source: bytes, script: Script) -> None:
    kind, parent = node.type, node.parent
    if not _agrees_with_bash(node, source):
        script.is_readable = False
    if kind == "command":
        script.commands.append(_command_words(node))
    elif kind == "variable_assignment" and parent and parent.type != "command":
        script.commands.append([_assignment(node)])
    elif kind == "for_statement" and (variable := node.child_by_field_name("variable")):
        script.commands.append([Word(f"{_text(variable)}={UNKNOWN}", assigns=True)])
    elif kind == "file_redirect":
        _add_redirection(node, script)
    is_plain_variable = kind == "expansion" and re.fullmatch(r"\$\{\w+\}", _text(node))
    is_arithmetic = kind == "compound_statement" and node.children[0].type == "(("
    if is_arithmetic or not (kind in _TRANSPARENT or is_plain_variable):
        script.is_opaque = True


def _agrees_with_bash(node: Node, source: bytes) -> bool:
    kind = node.type
    if kind == "heredoc_body":
        siblings = node.parent.children if node.parent else []
        start = "".join(_text(sibling) for sibling in siblings if sibling.type == "heredoc_start")
        found = sum(_text(child).count("$(") for child in node.named_children if child.children)
        body = re.sub(r"\\[^\n]", "", _text(node))
        return bool(re.search(r"""['"\\]""", start)) or not (
            "`" in body or "\\\n" in body or body.count("$(") > found
        )
    if kind == "heredoc_end":
        line_start = source.rfind(b"\n", 0, node.start_byte) + 1
        after = source[node.end_byte : node.end_byte + 1]
        return not source[line_start : node.start_byte].strip(b"\t") and after in (b"", b"\n")
    if kind == "variable_name":
        is_assigned = node.parent is not None and node.parent.type == "variable_assignment"
        return _text(node).isascii() and not (is_assigned and _text(node)[:1].isdigit())
    if kind == "file_redirect" and _operator(node).endswith("&"):
        target = node.child_by_field_name("destination")
        if target and not re.fullmatch(r"[\w./-]+", _text(target)):
            return False  # bash expands this word twice
    if kind == "comment":
        return node.start_byte == 0 or source[node.start_byte - 1] in b" \t\n;&|("
    if kind in ("word", "string_content", "regex", "extglob_pattern"):
        unescaped = re.sub(r"\\.", "", _text(node), flags=re.DOTALL)
        holder = node.parent
        holder = holder.parent if holder and holder.type == "concatenation" else holder
        in_expansion = holder is not None and holder.type == "expansion"
        splits = kind == "word" and not in_expansion and re.search(r"[ \t\n;&|<>()'\"]", unescaped)
        return not (splits or "`" in unescaped or "$(" in unescaped)
    if kind == "command_substitution" and _text(node).lstrip().startswith("`"):
        return not re.search(r"[\\`#]", _text(node).strip()[1:-1])
    return kind == "string" or all(
        _gap_agrees(kind, left, right, source[left.end_byte : right.start_byte])
        for left, right in pairwise(node.children)
    )


def _gap_agrees(kind: str, left: Node, right: Node, gap: bytes) -> bool:
    if kind == "expansion":
        return True  # all but `${name}` make the script opaque
    if kind in ("concatenation", "simple_expansion", "variable_assignment", "command_name"):
        return not gap
    if gap:
        on_one_line = kind in ("command", "file_redirect", "redirected_statement")
        return bool((_BETWEEN_WORDS if on_one_line else _BETWEEN_COMMANDS).fullmatch(gap))
    if _is_split_variable(left, right):
        return True
    is_number = left.type != "file_descriptor" and re.search(r"(^|\s)\d+\Z", _text(left)[-20:])
    if is_number and right.type.endswith("redirect"):
        return False  # to bash, that number is a descriptor
    # To bash, words that touch are one word.
    if kind in ("command", "file_redirect", "redirected_statement", "heredoc_redirect"):
        is_operator = kind.endswith("redirect") and re.match(r"[<>&]|heredoc_body", left.type)
        return bool(is_operator or re.match(r"[<>&|]", _text(right)))
    return left.type not in ("!", "{")


def _is_split_variable(left: Node, right: Node) -> bool:
    """The grammar ends a word such as `$a/$b.txt` after its second `$`, which is then unknown."""
    is_word = left.type in ("concatenation", "command_name", "variable_assignment")
    touches = is_word and left.end_byte == right.start_byte and _text(left).endswith("$")
    return touches and re.match(r"\w", _text(right)) is not None and not _text(left).endswith("\\$")


def _words(nodes: list[Node]) -> list[Word]:
    tails = [right for left, right in pairwise(nodes) if _is_split_variable(left, right)]
    return [
        _assignment(node) if node.type == "variable_assignment" else _word(node)
        for node in nodes
        if not node.type.endswith("redirect") and node not in tails
    ]


def _command_words(command: Node) -> list[Word]:
    words = _words(command.children)
    # The grammar takes words after a redirection for its targets, and hangs it on a whole
    # pipeline or list. To bash they are arguments of the last command.
    node, redirections = command, list(command.named_children)
    while (parent := node.parent) and parent.type in ("list", "pipeline", "negated_command"):
        if node.next_named_sibling:
            break
        node = parent
    if parent and parent.type == "redirected_statement":
        redirections += parent.named_children
    for redirection in redirections:
        if redirection.type == "heredoc_redirect":
            words += map(_word, redirection.children_by_field_name("argument"))
            redirections += redirection.children_by_field_name("redirect")
        elif redirection.type == "file_redirect":
            skipped = 0 if _operator(redirection).endswith("-") else 1
            words += _words(redirection.children_by_field_name("destination"))[skipped:]
    return words


def _operator(redirection: Node) -> str:
    return "".join(child.type for child in redirection.children if not child.is_named)


def _add_redirection(node: Node, script: Script) -> None:
    operator, targets = _operator(node), node.children_by_field_name("destination")
    if not targets or operator.endswith("-"):
        return
    target = _word(targets[0])
    duplicates = operator.endswith("&") and re.fullmatch(r"\d+|-", target.value)
    if not duplicates and target.value not in ("/dev/null", "/dev/stdout", "/dev/stderr"):
        (script.writes if ">" in operator else script.reads).append(target)
        if ">" in operator:
            script.write_places.append(len(script.commands))


def _assignment(node: Node) -> Word:
    name, value = node.child_by_field_name("name"), node.child_by_field_name("value")
    text = f"{_text(name) if name else UNKNOWN}={_word(value).value if value else ''}"
    return Word(text, assigns=True)


def _word(node: Node) -> Word:
    text = _text(node)
    bare = _QUOTED.sub("_", text)
    in_double_quotes = "_".join(match[2] or "" for match in _QUOTED.finditer(text))
    expands = re.search(r"[$`(]|^[^{]*\{.*(?:,|\.\.)|^~[^/]", bare) or re.search(
        r"`|\$[\w{(\[@*#?$!-]|\\\n", re.sub(r"\\[^\n]", "_", in_double_quotes)
    )
    if expands:
        return Word(UNKNOWN)
    return Word(_QUOTED.sub(_unquote, text), bool(re.search(r"[*?]|^[^[]*\[.*\]", bare)))


def _unquote(match: re.Match[str]) -> str:
    if match[2] is not None:
        return re.sub(r'\\([$`"\\])', r"\1", match[2])
    return match[1] or (match[3] or "").strip("\n")


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace").replace(_SPACER, "")
