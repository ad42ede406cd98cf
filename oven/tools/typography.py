"""Typographic quotes, dashes and spaces, which models tend to copy as their ASCII look-alikes."""

import re

from oven.tools.diffs import LineMatcher
from oven.tools.text import split_lines

_LOOK_ALIKES = {
    "'": "\u2018\u2019\u201a\u201b",
    '"': "\u201c\u201d\u201e\u201f",
    "-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2212",
    " ": "\xa0\u202f\u205f\u3000" + "".join(map(chr, range(0x2002, 0x200B))),
}
_TO_ASCII = {other: usual for usual, others in _LOOK_ALIKES.items() for other in others}
_WORDS = re.compile(r"\w+|\W")


def plain(text: str) -> str:
    """Each character keeps its place."""
    if not text.isascii():
        for other, usual in _TO_ASCII.items():  # many times faster than `translate`
            text = text.replace(other, usual)
    return text


def keep_typography(found: list[str], old: list[str], new: list[str]) -> list[str]:
    """The `new` lines, with the file's own characters wherever they repeat the `old` ones."""
    own, quoted = "".join(map(_as_found, found, old)), "".join(old)
    if own == quoted:
        return new
    own_words, new_words = _WORDS.findall(own), _WORDS.findall("".join(new))
    for i, j, size in LineMatcher(_WORDS.findall(quoted), new_words).get_matching_blocks():
        new_words[j : j + size] = own_words[i : i + size]
    return split_lines("".join(new_words), "\n")


def _as_found(found: str, quoted: str) -> str:
    """The file's line, within the quoted line's indentation and ending."""
    for own in (found.rstrip("\r\n"), found.strip()):
        if (start := plain(quoted).find(plain(own))) >= 0:
            return quoted[:start] + own + quoted[start + len(own) :]
    return quoted
