"""Slash commands made from text: their names, and the arguments that fill them in."""

import re

_WORD = r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)"""  # quotes group; backslashes stay


def slash_name(name: str) -> str:
    return re.sub(r"[^\w:-]+", "-", name.strip().lower())


def fill_in(template: str, arguments: str, *, numbered: bool = True) -> str:
    """`$ARGUMENTS` is all that was typed and `$1` its first word. What is left over is appended."""
    places = r"\$(ARGUMENTS|[1-9](?![.,]\d))\b" if numbered else r"\$(ARGUMENTS)\b"
    words = list(re.finditer(_WORD, arguments))

    def value(place: re.Match[str]) -> str:
        if place[1] == "ARGUMENTS":
            return arguments
        return "".join("".join(word.groups("")) for word in words[int(place[1]) - 1 :][:1])

    text, used = re.sub(places, value, template), re.findall(places, template)
    left_over = [] if "ARGUMENTS" in used else words[max(map(int, used), default=0) :]
    return f"{text}\n\n{arguments[left_over[0].start() :]}".strip() if left_over else text
