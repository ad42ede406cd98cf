"""Highlighting for code that arrives a line at a time."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any

from oven.lazy import lazy
from oven_tui.ui.render import theme
from oven_tui.ui.render.text import Line

if TYPE_CHECKING:
    from pygments import lexers
else:
    lexers = lazy("pygments.lexers")

MAX_LINE_CHARS = 1_000
MAX_CONTEXT_LINES = 40
# By the start of a token's type; the first that fits counts.
_STYLES = {
    "Token.Comment": theme.THOUGHT,
    "Token.Keyword": theme.SPECIAL,
    "Token.Operator.Word": theme.SPECIAL,
    "Token.Literal.String": theme.GOOD,
    "Token.Literal.Number": theme.ACCENT,
    "Token.Name.Builtin": theme.ACCENT,
    "Token.Name.Decorator": theme.ACCENT,
    "Token.Name.Tag": theme.ACCENT,
    "Token.Name.Function": theme.STRONG,
    "Token.Name.Class": theme.STRONG,
    "Token.Generic.Inserted": theme.GOOD,
    "Token.Generic.Deleted": theme.BAD,
    "Token.Generic.Subheading": theme.ACCENT,
}
# Other endings are names that pygments knows. Its own search by file name is slow.
_LANGUAGES = {"h": "c", "hpp": "cpp", "cc": "cpp", "mjs": "js", "cjs": "js", "yml": "yaml"}
_LANGUAGES |= {"kt": "kotlin", "htm": "html", "txt": "", "diff": "", "patch": ""}


class Highlighter:
    def __init__(self, language: str) -> None:
        self._lexer = _lexer(language.lower())
        # Lexers keep no state between calls, so an open string is lexed again with each line.
        self._context: list[str] = []

    def line(self, text: str) -> Line:
        if not self._lexer or len(text) > MAX_LINE_CHARS:
            return [("", text)]
        source = [*self._context, text + "\n"]
        skipped = sum(map(len, self._context))
        spans, is_open, end = [], False, 0
        for _, kind, value in self._lexer.get_tokens_unprocessed("".join(source)):
            start, end = end, end + len(value)
            is_open = _spans_lines(kind)
            if shown := value[max(skipped - start, 0) :].rstrip("\n"):
                spans.append((_style(kind), shown))
        # The first line holds what opened the string, so it is the one that always stays.
        self._context = source[:1] + source[1:][-MAX_CONTEXT_LINES:] if is_open else []
        # Some lexers drop or repeat text that they do not expect.
        return spans if "".join(shown for _, shown in spans) == text else [("", text)]


def language_of(path: str) -> str:
    name = path.rpartition("/")[2]
    ending = name.rpartition(".")[2]
    return _LANGUAGES.get(ending, ending)


@lru_cache(maxsize=64)
def _lexer(language: str) -> Any:
    is_known = language and any(language in names for _, names, *_ in lexers.get_all_lexers(False))
    return lexers.get_lexer_by_name(language) if is_known else None


@lru_cache(maxsize=256)
def _style(kind: object) -> str:
    return next((style for start, style in _STYLES.items() if str(kind).startswith(start)), "")


@lru_cache(maxsize=256)
def _spans_lines(kind: object) -> bool:
    return str(kind).startswith(("Token.Literal.String", "Token.Comment.Multiline"))
