"""Markdown within a line: emphasis, code and links."""

from functools import cache
from typing import TYPE_CHECKING

from oven.libraries import markdown_it
from oven_tui.inert import inert
from oven_tui.ui.render import theme
from oven_tui.ui.render.text import Line

if TYPE_CHECKING:
    from markdown_it.token import Token

_STYLES = {"strong": theme.STRONG, "em": "italic", "s": "strike", "a": theme.LINK}


@cache
def parser() -> "markdown_it.MarkdownIt":
    # Tags and link definitions are shown as written: nothing that the model says is hidden.
    markdown = markdown_it.MarkdownIt("commonmark", {"html": False})
    return markdown.enable(["table", "strikethrough"]).disable(["reference", "code"])


def inline(token: "Token", style: str = "") -> Line:
    line: Line = []
    styles, address = [f"{style} {theme.MAY_LINK}"], ""
    children = token.children or []
    literal = _literal_marks(children)
    for index, child in enumerate(children):
        if index in literal:
            line.append((styles[-1], child.markup))
        elif child.nesting > 0:
            styles.append(f"{styles[-1]} {_STYLES.get(child.tag, '')}")
            if child.tag == "a" and child.markup != "autolink":
                address = str(child.attrs["href"])
        elif child.nesting < 0:
            styles.pop()
            if child.tag == "a" and address:
                if not line or line[-1][1] != address:
                    line.append((f"{theme.QUIET} {theme.MAY_LINK}", f" ({address})"))
                address = ""
        elif child.type == "image":
            line += [(styles[-1], inert(child.content)), (theme.QUIET, f" ({child.attrs['src']})")]
        elif child.type == "code_inline":
            line.append((f"{styles[-1]} {theme.CODE}", inert(child.content)))
        else:  # an entity can stand for a control character
            line.append((styles[-1], inert(child.content).replace("\n", " ")))
    return line


def _literal_marks(tokens: "list[Token]") -> set[int]:
    """The places of emphasis that was meant as code: `__init__.py` and `2*3*4` must stay whole."""
    places, openings = set[int](), []
    for index, token in enumerate(tokens):
        if token.nesting > 0:
            openings.append(index)
        elif token.nesting < 0:
            start = openings.pop()
            before = tokens[start - 1].content[-1:] if start else ""
            is_name = token.markup == "__" and tokens[start + 1].content.isidentifier()
            if is_name or (token.markup in ("*", "**") and before.isascii() and before.isalnum()):
                places |= {start, index}
    return places
