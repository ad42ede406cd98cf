"""Keys that a terminal sends by number, as CSI-u or modifyOtherKeys, are the keys they stand for.

The stock parser takes a sequence that it does not know for Esc and some text.
"""

import re
import sys

from prompt_toolkit.input.ansi_escape_sequences import ANSI_SEQUENCES
from prompt_toolkit.input.vt100_parser import Vt100Parser
from prompt_toolkit.keys import Keys

SHIFT, ALT, CTRL, SUPER = 1, 2, 4, 8
ENTER, KEYPAD_ENTER = 13, 57414
_SEQUENCE = re.compile(r"\x1b\[\d[\d;]*[A-Za-z~]")
_BY_NUMBER = (
    re.compile(r"\x1b\[(?P<key>\d{1,7})(?:;(?P<held>\d{1,3}))?u"),
    re.compile(r"\x1b\[27;(?P<held>\d{1,3});(?P<key>\d{1,7})~"),
)
Match = Keys | tuple[Keys, ...]


class KeyParser(Vt100Parser):
    def reset(self, request: bool = False) -> None:
        ANSI_SEQUENCES["\x1b\r"] = Keys.ControlJ  # Alt+Enter
        super().reset(request)

    def _get_match(self, prefix: str) -> Match | None:
        known = super()._get_match(prefix)
        return known or (Keys.Ignore if _SEQUENCE.fullmatch(prefix) else None)

    def _call_handler(self, key: str | Match, insert_text: str) -> None:
        for pattern in _BY_NUMBER if len(insert_text) > 1 else ():
            if found := pattern.fullmatch(insert_text):
                classic = _classic(int(found["key"]), max(int(found["held"] or 1) - 1, 0))
                Vt100Parser(self.feed_key_callback).feed_and_flush(classic)
                return
        super()._call_handler(key, insert_text)


def _classic(number: int, held: int) -> str:
    """What a terminal without such sequences sends. Empty for a key that it has no way to send."""
    if held & SUPER or number > sys.maxunicode:
        return ""
    if number in (ENTER, KEYPAD_ENTER):
        return "\n" if held & (SHIFT | ALT | CTRL) else "\r"
    key = chr(number)
    if key == "\t" and held & SHIFT:
        return "\x1b[Z"
    if key == "\x7f" and held & CTRL:
        return "\x1b\x7f"  # deletes a word
    if not (key.isprintable() or key in "\t\x1b\x7f"):
        return ""
    if held & CTRL and key.isprintable():
        if not re.fullmatch(r"[ @-_a-z]", key):
            return ""
        key = chr(number % 32)
    elif held & SHIFT:
        key = key.upper()
    return "\x1b" + key if held & ALT else key
