"""Text from models, files and commands, made harmless to a terminal."""

import re

_COLOURS = re.compile(r"\x1b\[[0-9;:]*m")
_CONTROLS = "\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff"
_INVISIBLES = "\xad\u061c\u180e\u200b-\u200f\u2028\u2029\u2060-\u2064\ufeff\U000e0000-\U000e007f"


def inert(text: str) -> str:
    """For reading: colours are dropped, and other control characters are spelled out."""
    if text.isprintable():
        return text
    return re.sub(f"[{_CONTROLS}]", _spell, _COLOURS.sub("", text.replace("\r\n", "\n")))


def revealed(text: str) -> str:
    """For approving: nothing is dropped, and whatever cannot be seen is spelled out."""
    return re.sub(f"[{_CONTROLS}{_INVISIBLES}]", _spell, text)


def _spell(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()
