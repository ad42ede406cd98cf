"""How a tool call looks: one line, and under it only what is worth the room."""

import re

from oven.wording import count
from oven_app import ToolCall, ToolResult
from oven_tui.ui.render import notes, theme
from oven_tui.ui.render.diff import Diff
from oven_tui.ui.render.text import Line, Span, clip, duration, lines_of, one_line, width_of

USER_COMMAND = "!"
DIFF_ROWS = 24
ERROR_ROWS = 4
USER_COMMAND_ROWS = 200
MAX_FACTS_WIDTH = 40


def headline(mark: Span, call: ToolCall, subject: str, facts: Line, width: int) -> Line:
    """The subject gives way to the facts where the two do not fit."""
    facts = clip(facts, min(width // 2, MAX_FACTS_WIDTH))
    head = [mark, ("", " "), (theme.STRONG, one_line(call.name))]
    head.append(("", f" {one_line(label(call, subject)[: 4 * width])}".rstrip()))
    return clip(head, width - width_of(facts)) + facts


def finished(
    call: ToolCall, subject: str, result: ToolResult, seconds: float, width: int
) -> list[Line]:
    diff = Diff(result.diff)
    facts = diff.totals() if diff else fact(one_line(result.summary))
    if seconds >= 0.1:
        facts += fact(f"{seconds:.1f}s" if seconds < 10 else duration(seconds))
    lines = [headline(mark(result.is_error), call, subject, facts, width)]
    if diff:
        rows = diff.lines(width, DIFF_ROWS)  # a line of a minified file is thousands of rows
        left_out = max(len(diff) - DIFF_ROWS, 0) + len(rows[2 * DIFF_ROWS :])
        return lines + rows[: 2 * DIFF_ROWS] + folded(left_out)
    if result.details.get("cancelled"):
        return lines
    if call.name == USER_COMMAND:
        output = output_lines(result.text)
        return lines + folded(len(output) - USER_COMMAND_ROWS) + output[-USER_COMMAND_ROWS:]
    if result.is_error and "\n" not in result.text:
        return lines + notes.hint(result.text[: ERROR_ROWS * width], width)[:ERROR_ROWS]
    if result.is_error:
        return lines + tail(result.text, ERROR_ROWS, width)
    return lines


def unfolded(call: ToolCall, subject: str, result: ToolResult, width: int) -> list[Line]:
    first, *rest = lines_of(subject)
    head = [mark(result.is_error), (theme.STRONG, f" {one_line(call.name)} "), *first]
    return [head, *rest, *(Diff(result.diff).lines(width) or output_lines(result.text))]


def output_lines(text: str, style: str = "") -> list[Line]:
    """Of a line that a progress bar has rewritten, only the last version is kept."""
    lines = re.split(r"\r*\n", text.rstrip())
    return lines_of("\n".join(line.rpartition("\r")[2] for line in lines), style) if text else []


def tail(text: str, rows: int, width: int, earlier: int = 0) -> list[Line]:
    """The last lines of some output, after a count of those before them."""
    lines = output_lines(text, theme.QUIET)
    shown = [clip([("", "  "), *line], width) for line in lines[-rows:]]
    return folded(earlier + len(lines) - len(shown)) + shown


def folded(lines: int) -> list[Line]:
    note = f"  … {count(lines, 'more line')}{theme.DOT}ctrl-o"
    return [[(theme.QUIET, note)]] if lines > 0 else []


def subject_of(call: ToolCall) -> str:
    """For a call from the history, which keeps no subject."""
    preferred = (call.arguments.get(name) for name in ("command", "pattern", "path"))
    values = (*preferred, *call.arguments.values())
    return next((value for value in values if isinstance(value, str)), "")


def label(call: ToolCall, subject: str) -> str:
    """A tool that names no subject has its arguments as one. Only the plain ones read well."""
    if not subject.startswith('{"') or subject in call.arguments.values():
        return subject
    plain = (item for item in call.arguments.items() if not isinstance(item[1], list | dict))
    return " ".join(f"{name}={value}" for name, value in plain)


def fact(text: str) -> Line:
    return [(theme.QUIET, theme.DOT + text)] if text else []


def mark(is_error: bool) -> Span:
    return (theme.BAD, "✗") if is_error else (theme.GOOD, "✓")
