"""Addresses and file references that can be clicked.

A link always leads where its own text says, so nobody can hide a target behind a label.
"""

import os
import re
import stat
from collections.abc import Iterator
from urllib.parse import quote

_TARGET = re.compile(
    r"(?P<url>https?://[!#-;=?-_a-~]+)"
    r"|(?<![\w/.@+~-])(?P<path>[\w/.@+~-]*[\w+])(?::(?P<line>\d+))?"
)
MAX_TARGET_CHARS = 2_000


class Links:
    def __init__(self, workspace: str, opens_at_line: bool) -> None:
        self._workspace, self._opens_at_line = workspace, opens_at_line

    def split(self, text: str, is_clipped: bool) -> Iterator[tuple[str, str]]:
        """The text in pieces, each with its address or with none."""
        done = 0
        for match in _TARGET.finditer(text):
            if len(match[0]) > MAX_TARGET_CHARS or (is_clipped and match.end() == len(text)):
                continue
            shown = _without_punctuation(match[0]) if match["url"] else match[0]
            if address := shown if match["url"] else self._file(match["path"], match["line"]):
                yield text[done : match.start()], ""
                yield shown, address
                done = match.start() + len(shown)
        yield text[done:], ""

    def _file(self, written: str, line: str | None) -> str:
        if "." not in written and "/" not in written:
            return ""
        path = os.path.join(self._workspace, os.path.expanduser(written))
        try:
            mode = os.stat(path).st_mode
        except OSError:
            return ""
        if not stat.S_ISREG(mode) or mode & 0o111:  # a click could run a program
            return ""
        place = f"#{line}" if line and self._opens_at_line else ""
        return f"file://{quote(os.uname().nodename)}{quote(os.fsencode(path))}{place}"


def _without_punctuation(url: str) -> str:
    """A closing bracket belongs to the address only if the address opened it."""
    while url[-1] in ".,;:!?'*]" or (url[-1] == ")" and url.count(")") > url.count("(")):
        url = url[:-1]
    return url
