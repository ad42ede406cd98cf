"""Short messages in the transcript that do not come from the model."""

from oven_tui.inert import inert
from oven_tui.ui.render import theme
from oven_tui.ui.render.text import Line, paragraph


def typed(text: str, width: int) -> list[Line]:
    return paragraph(text, width, theme.STRONG, (theme.MARKER, theme.PROMPT))


def remark(text: str, width: int) -> list[Line]:
    return paragraph(text, width, theme.QUIET, (theme.QUIET, "· "))


def warning(text: str, width: int) -> list[Line]:
    return paragraph(text, width, mark=(theme.CAUTION, "! "))


def failure(text: str, width: int) -> list[Line]:
    return paragraph(text, width, mark=(theme.BAD, "✗ "))


def unshowable(error: Exception, width: int) -> list[Line]:
    return failure(f"Something could not be shown. {type(error).__name__}: {error}", width)


def hint(text: str, width: int) -> list[Line]:
    return paragraph(text, width, theme.QUIET, ("", "  "))


def report(text: str, width: int) -> list[Line]:
    """Plain text. A line of columns wraps under the last column that leaves room for that."""
    lines: list[Line] = []
    for line in inert(text).split("\n"):
        margin = "".join(line[: width // 2].rpartition("  ")[:2])
        lines += paragraph(line.removeprefix(margin), width, mark=("", margin))
    return lines


def columns(rows: list[tuple[str, str]], width: int) -> list[Line]:
    """Names, each with its description. A long name gets a line of its own."""
    size = min(max(len(name) for name, _ in rows), width // 3)
    lines: list[Line] = []
    for name, description in rows:
        if len(name) > size:
            lines += paragraph(name, width, theme.ACCENT, ("", "  "))
        mark = f"  {name if len(name) <= size else '':{size}}  "
        lines += paragraph(description, width, mark=(theme.ACCENT, mark))
    return lines
