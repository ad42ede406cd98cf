"""A rule as it is written, such as `bash(git status *)`, and what it matches."""

import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from oven import OvenError

MAX_RULE_CHARS = 4_000
FILE_READERS = ("file_read", "grep", "glob")
FILE_WRITERS = ("file_write", "file_edit", "apply_patch")
NETWORK = "network"  # no tool: the connections of confined commands and of `web_fetch`
# Stands for a word whose value is known only once the command runs. No real word holds it.
UNKNOWN = "\1"
_BETWEEN_WORDS = "\0"
PREFIX_MARK = ":*"  # Claude Code's way to write a last ` *`
ROLE_MARK = "role:"  # `task(role:explore)` is for a role, and not for a description
_HOST = r"(domain:)?([\w*.-]+|[0-9a-fA-F:]*::[0-9a-fA-F:]*)"
_HOST_AND_PORT = (
    r"[0-9a-fA-F]*(:[0-9a-fA-F.]*){2,7}|([a-zA-Z0-9_*.-]+|\[[0-9a-fA-F:.]+\])(:[1-9]\d{0,4})?"
)
_BETWEEN_RULES = re.compile(r"(?<=\)) +\w")


class MalformedRule(OvenError):
    def __init__(self, text: str, problem: str) -> None:
        super().__init__(
            f"the rule {text[:80]!r} {problem}. Write `tool` or `tool(pattern)`, "
            "such as bash(git status *), file_read(.env) or network(example.com)"
        )


class Rule(NamedTuple):
    tool: str  # may hold `*`
    pattern: str = ""  # empty for every call of the tool
    lifts_sandbox: bool = True  # whether, as an allow rule, it covers `unsandboxed` too

    def __str__(self) -> str:
        return f"{self.tool}({self.pattern})" if self.pattern else self.tool

    def names(self, tool: str) -> bool:
        return matches(tool.lower(), self.tool.lower())

    def matches_command(self, words: Sequence[str]) -> bool:
        """Word for word. A last ` *` stands for any further words, or none."""
        command = _BETWEEN_WORDS.join(words)
        return any(matches(command, form) for form in _command_forms(self.pattern))

    def may_match_command(self, words: Sequence[str]) -> bool:
        """Whether some value of the unknown words could make it match."""
        if UNKNOWN not in words:
            return False
        known = _BETWEEN_WORDS.join([*words[: words.index(UNKNOWN)], ""])
        wanted, star, _ = _command_forms(self.pattern)[0].partition("*")
        return (wanted + _BETWEEN_WORDS).startswith(known) or bool(
            star and known.startswith(wanted)
        )

    def matches_host(self, host: str) -> bool:
        return matches(host, self.pattern.lower().rstrip("."))


@lru_cache(10_000)
def _command_forms(pattern: str) -> list[str]:
    """Remembered, as every rule is tried on each part of every command."""
    wanted = shlex.split(pattern)
    forms = [wanted, wanted[:-1]] if wanted[-1] == "*" else [wanted]
    return [_BETWEEN_WORDS.join(form) for form in forms]


def matches(text: str, pattern: str) -> bool:
    """Only `*` is special."""
    if not text.startswith(pattern.partition("*")[0]):  # most end here, and are never compiled
        return False
    return fnmatchcase(text, pattern.replace("[", "[[]").replace("?", "[?]"))


def parse_rules(text: str) -> list[Rule]:
    """One rule, or several with commas, or after a bracket spaces, between them."""
    if len(text) > MAX_RULE_CHARS:
        raise MalformedRule(text, f"is over {MAX_RULE_CHARS:,} characters long")
    pieces, depth, start = [], 0, 0
    is_balanced = text.count("(") == text.count(")")
    for index, character in enumerate(text):
        depth += (character == "(") - (character == ")")
        is_gap = character == " " and is_balanced and _BETWEEN_RULES.match(text, index)
        if depth == 0 and (character == "," or is_gap):
            pieces.append(text[start:index])
            start = index + 1
    return [_parse_rule(piece.strip()) for piece in [*pieces, text[start:]]]


def _parse_rule(text: str) -> Rule:
    match = re.fullmatch(r"([\w*.:-]+)\s*(?:\((.*)\))?", text)
    if not match or not text.replace("\t", " ").isprintable():
        raise MalformedRule(text, "is not in the form of a rule")
    tool, pattern = match[1], match[2]
    is_own = tool.lower() in ("bash", "web_fetch", NETWORK, *FILE_READERS, *FILE_WRITERS)
    if is_own and not (tool == "Bash" and (pattern or "").strip().endswith(PREFIX_MARK)):
        tool = tool.lower()
    if pattern is None:
        return Rule(tool)
    if not (pattern := pattern.strip()):
        raise MalformedRule(text, "has nothing between its brackets")
    if "*" in tool:
        raise MalformedRule(text, "has a pattern, so it must name one tool")
    if tool in ("bash", "Bash", "Shell"):
        _check_command_pattern(text, pattern.removesuffix(PREFIX_MARK))
    if tool in ("web_fetch", "WebFetch") and not re.fullmatch(_HOST, pattern):
        raise MalformedRule(text, "must name a host, with no scheme, port or path")
    if tool == NETWORK:
        _check_host_pattern(text, pattern)
    return Rule(tool, "" if (tool, pattern) == ("bash", "*") else pattern)


def _check_host_pattern(text: str, pattern: str) -> None:
    match = re.fullmatch(_HOST_AND_PORT, pattern)
    if not match or int((match[3] or ":0")[1:]) >= 2**16 or pattern.startswith("."):
        raise MalformedRule(
            text, "must name HOST, *.HOST or HOST:PORT in ASCII, with no scheme or path"
        )


def _check_command_pattern(text: str, pattern: str) -> None:
    try:
        shlex.split(pattern)
    except ValueError:
        raise MalformedRule(text, "has a quote that is not closed") from None
    if {"&&", "||", "|", ";"} & set(shlex.split(pattern.replace("\\;", "_"), posix=False)):
        raise MalformedRule(text, "joins commands, but each is judged alone and needs its own rule")
