"""Slash commands made from text: their names, and the arguments that fill them in."""

import re

from oven_app.project.documents import BadDocument, Document

_WORD = r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)"""  # quotes group; backslashes stay
_AWK = r"\b[gm]?awk(?: +-\S+(?: +[^\s'-]\S*)?){0,9} +'(?:(?!\$ARGUMENTS)[^']){0,2000}'"
_NAMED = r"\$(ARGUMENTS|(?<!\\\$)\d(?![.,]\d))\b"
_PLACE = rf"{_AWK}|\$ARGUMENTS\[(\d{{1,3}})\]|{_NAMED}"


def slash_name(name: str) -> str:
    return re.sub(r"[^\w:-]+", "-", name.strip().lower())


def unrestricted(document: Document) -> Document:
    """A command or skill runs with all of the agent's tools, so one that wants fewer is refused."""
    for key in ("disallowed_tools", "disallowedtools"):
        if document.line(key):
            advice = "Use a deny rule or a role instead"
            raise BadDocument(document.path, f"oven cannot keep `disallowed-tools` here. {advice}")
    return document


def is_for_model(skill: Document) -> bool:
    return skill.line("disable_model_invocation").lower() in ("", "false", "no")


def fill_in(template: str, arguments: str, *, numbered: bool = True, first: int = 1) -> str:
    """`$ARGUMENTS` is all that was typed and `$ARGUMENTS[0]` its first word. The rest is appended.

    `$1` is the first word too, if `first` is 1.
    A `$1` stays as it is if nothing was typed, after a backslash, and in an awk program.
    """
    words = list(re.finditer(_WORD, arguments))
    used = [0]  # how many words each place has used up

    def value(place: re.Match[str]) -> str:
        if place[2] == "ARGUMENTS":
            used.append(len(words))
            return arguments
        if place[1]:
            used.append(int(place[1]) + 1)
        elif numbered and place[2] and words and int(place[2]) >= first:
            used.append(int(place[2]) + 1 - first)
        else:
            return place[0]
        return "".join("".join(word.groups("")) for word in words[used[-1] - 1 : used[-1]])

    text = re.sub(_PLACE, value, template)
    left_over = words[max(used) :]
    return f"{text}\n\n{arguments[left_over[0].start() :]}".strip() if left_over else text
