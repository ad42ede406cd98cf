"""The commands of a script, including those that other commands run: `env`, `sh -c`, `find`."""

import posixpath
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple, TypeVar

from oven.host.thread_batch import run_alone
from oven_app.safety.rules import UNKNOWN
from oven_app.safety.shell import MAX_PARTS, MAX_SCRIPT_BYTES, Script, Word, parse_script

T = TypeVar("T")

MAX_NESTING = 10
_QUICK_CHARS = 300
# Programs that run the rest of their arguments, each with its options that take a value.
_WRAPPERS = {
    "env": ("-u",),
    "time": (),
    "nice": ("-n",),
    "nohup": (),
    "timeout": ("-s", "-k"),
    "stdbuf": ("-i", "-o", "-e"),
    "command": (),
    "builtin": (),
    "exec": ("-a",),
    "setsid": (),
    "xargs": ("-n", "-P", "-I", "-d", "-L"),
    "sudo": ("-u", "-g"),
    "doas": ("-u",),
}
# With no options, these add nothing to what the command that they run can do.
_PLAIN_WRAPPERS = ("env", "time", "nice", "timeout", "command")
_SHELLS = ("sh", "bash", "zsh", "dash")
_GIT_OPTIONS_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")
# Programs read upper-case variables, and one such as PATH or GIT_PAGER changes what runs.
_HARMLESS_ASSIGNMENT = re.compile(
    r"(CI|NO_COLOR|FORCE_COLOR|TERM|COLUMNS|LANG|LC_[A-Z]+|TZ|DEBUG|NODE_ENV|RUST_BACKTRACE"
    r"|RUST_LOG|PYTHONUNBUFFERED|PYTHONDONTWRITEBYTECODE|PYTHONHASHSEED|[a-z][a-z0-9]*)="
)


class Part(NamedTuple):
    assignments: list[str]
    words: list[Word]
    only_wraps: bool = False  # like `time`: only the inner command, also a part, is judged

    @property
    def values(self) -> list[str]:
        return [word.value for word in self.words]

    @property
    def program(self) -> str:
        return posixpath.basename(self.words[0].value) if self.words else ""

    @property
    def program_is_glob(self) -> bool:
        return bool(self.words) and self.words[0].is_glob

    @property
    def risky_assignments(self) -> list[str]:
        return [text for text in self.assignments if not _HARMLESS_ASSIGNMENT.match(text)]

    @property
    def words_to_allow(self) -> list[str]:
        return self.risky_assignments + self.values

    @property
    def canonical(self) -> list[str]:
        """Without what only changes the spelling: `A=1 /bin/git -C x push` is `git push`."""
        arguments = self.values[1:]
        if self.program == "git":
            arguments = arguments[_skip_options(arguments, _GIT_OPTIONS_WITH_VALUE) :]
        return [self.program, *arguments]

    def __str__(self) -> str:
        return " ".join(self.assignments + self.values).replace(UNKNOWN, "…")[:200]


async def examine(look: Callable[[str], T], text: str) -> T:
    """`look` parses the text. For a short one, that costs less than handing it to a thread."""
    return look(text) if len(text) <= _QUICK_CHARS else await run_alone(look, text)


@lru_cache(4)
def take_apart(text: str) -> tuple[Script, list[Part]]:
    """The rules, undo and the receipt all ask of each command, so do not change the result."""
    script = parse_script(text)
    if not script.is_readable:
        script.commands += _commands_by_guess(text)
    parts: list[Part] = []
    waiting = [(words, 0) for words in reversed(script.commands)]
    while waiting:
        words, depth = waiting.pop()
        if depth > MAX_NESTING or len(parts) > MAX_PARTS:
            script.is_readable = False
            break
        start = next((n for n, word in enumerate(words) if not word.assigns), len(words))
        part = Part([word.value for word in words[:start]], words[start:])
        inner = list(_commands_run_by(part, script))
        parts.append(part._replace(only_wraps=bool(inner) and _only_wraps(part)))
        waiting += ((words, depth + 1) for words in reversed(inner))
    return script, parts


def _commands_by_guess(text: str) -> Iterator[list[Word]]:
    """An error can swallow the rest of a script, so its pieces are parsed alone for the guards."""
    ending, pieces = "", []
    for line in text[:MAX_SCRIPT_BYTES].splitlines():
        if ending:  # in a here-document
            ending = "" if line.strip() == ending else ending
            continue
        pieces += re.split(r"[;&|()`]", line)
        if start := re.search(r"""(?<!<)<<-? *['"]?([A-Za-z_]\w*)""", line):
            ending = start[1]
    for piece in [piece for piece in pieces if piece.strip()][:MAX_PARTS]:
        if (script := parse_script(re.sub(r"^\s*(then|else|do|\{) ", "", piece))).is_readable:
            yield from script.commands


def _only_wraps(part: Part) -> bool:
    program, first = part.values[:2]
    if part.risky_assignments:
        return False
    if program in _SHELLS:
        return first == "-c"
    return program in _PLAIN_WRAPPERS and not first.startswith(("-", UNKNOWN))


def _commands_run_by(part: Part, script: Script) -> Iterator[list[Word]]:
    """Adds the redirections of an inner script to `script`."""
    program, words, values = part.program, part.words[1:], part.values[1:]
    if program in _WRAPPERS and not (program == "command" and values[:1] in (["-v"], ["-V"])):
        start = _skip_options(values, _WRAPPERS[program])
        if program == "timeout":
            start += 1  # its duration
        if program in ("env", "sudo"):
            words = [word._replace(assigns="=" in word.value) for word in words]
        if words[start:]:
            yield [*words[start:], Word(UNKNOWN)] if program == "xargs" else words[start:]
    elif program == "find":
        for start, value in enumerate(values, 1):
            if value in ("-exec", "-execdir", "-ok", "-okdir"):
                ends = (n for n in range(start, len(values)) if values[n] in (";", "+"))
                inner_words = words[start : next(ends, None)]
                yield [Word(UNKNOWN) if "{}" in word.value else word for word in inner_words]
    elif (text := _inner_script(program, values)) is not None:
        inner = Script([[Word(UNKNOWN)]]) if UNKNOWN in text else parse_script(text)
        script.reads += inner.reads
        script.writes += inner.writes
        script.is_opaque |= inner.is_opaque
        script.is_readable &= inner.is_readable
        yield from inner.commands


def _inner_script(program: str, arguments: list[str]) -> str | None:
    if program == "eval":
        return " ".join(arguments)
    start = _skip_options(arguments, ("-o", "-O"))
    if program in _SHELLS and any(re.fullmatch(r"-\w*c\w*", word) for word in arguments[:start]):
        return "".join(arguments[start : start + 1])
    return None


def _skip_options(arguments: list[str], with_value: tuple[str, ...]) -> int:
    """The index of the first argument that is neither an option nor an option's value."""
    index = 0
    while index < len(arguments) and arguments[index].startswith("-"):
        index += 2 if arguments[index] in with_value else 1
    return index
