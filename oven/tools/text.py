"""A file's bytes as text that turns back into the very same bytes."""

import codecs
import re
from typing import NamedTuple

from oven.errors import ToolError

# The most that is held in memory to edit a file, or to notice that it changed.
MAX_FILE_BYTES = 16 * 2**20

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
RAW_BYTE = re.compile("[\udc80-\udcff]")
SPELLED_BYTE = re.compile(r"\\x([89a-f][0-9a-f])")


class Encoding(NamedTuple):
    """UTF-8 unless a byte order mark says otherwise. Bytes that are not UTF-8 pass through."""

    codec: str = "utf-8"
    mark: bytes = b""

    @classmethod
    def of(cls, data: bytes) -> "Encoding":
        marked = (cls(codec, mark) for mark, codec in _MARKS.items() if data.startswith(mark))
        return next(marked, cls())

    def decode(self, data: bytes) -> str:
        try:
            return data.removeprefix(self.mark).decode(self.codec, self._errors)
        except UnicodeDecodeError:
            raise ToolError(f"The file is marked as {self.codec}, but is not valid.") from None

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(self.codec, self._errors)

    @property
    def _errors(self) -> str:
        return "surrogateescape" if self.codec == "utf-8" else "surrogatepass"


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def has_raw_bytes(text: str) -> bool:
    """Encoding is many times faster than a search, and this is asked for each edit."""
    try:
        return not (text.isascii() or text.encode())
    except UnicodeEncodeError:
        return bool(RAW_BYTE.search(text))


def shown(text: str) -> str:
    r"""For the model and the screen: a byte that is not UTF-8 is spelled like \xe9."""
    return RAW_BYTE.sub(lambda byte: f"\\x{ord(byte[0]) - 0xDC00:02x}", text)


def unspelled(text: str) -> str:
    """The reverse of `shown`."""
    return SPELLED_BYTE.sub(lambda byte: chr(0xDC00 + int(byte[1], 16)), text)


def whole_characters(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ToolError("The text holds half of a surrogate pair. Send whole characters.") from None
    return text


def line_break(text: str) -> str:
    """What ends this text's lines. A lone CR does so only where there is no LF at all."""
    return "\r" if "\n" not in text and "\r" in text else "\n"


def split_lines(text: str, separator: str = "") -> list[str]:
    """Lines with their endings. Unlike `str.splitlines`, a form feed or U+2028 ends none."""
    separator = separator or line_break(text)
    *lines, last = text.split(separator)
    return [line + separator for line in lines] + ([last] if last else [])
