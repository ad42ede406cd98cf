"""Slash commands that are prompts: a few built in, and each Markdown file in `commands/`."""

import re
from functools import partial

from oven_app.commands import Prompt
from oven_app.documents import markdown_files, read_document, read_each
from oven_app.extensions.api import ExtensionApi

# A file in a cloned repository must not replace /undo or /permissions.
BELOW_BUILT_INS = -10
_WORD = r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)"""  # quotes group; backslashes stay

BUILT_IN = {
    "init": (
        "Draft an AGENTS.md for this project",
        "Study this project and write its AGENTS.md, or improve the one that is there. Keep it "
        "under 40 lines: the commands to build, test (one test too) and lint; the layout; and "
        "conventions that the code does not make obvious. Take in any other agents' rule files. "
        "State only what you verified.",
    ),
    "review": (
        "Review the working changes",
        "Review the working changes (`git diff HEAD` and untracked files; if there are none, this "
        "branch against its base). Change nothing. Read the code around each change, and look for "
        "bugs, missed cases, security faults and missing tests. Report only what you confirmed, "
        "the worst first, each with path:line and a fix. If it is sound, say so.",
    ),
    "simplify": (
        "Tidy the changed files without changing behaviour",
        "Tidy the changed files (`git diff HEAD` and untracked files) without changing behaviour. "
        "In one reply, start three `review` tasks on those files: one for code that the project "
        "already had, one for needless complexity and dead code, one for wasted work. Check each "
        "finding yourself and apply those that make the code plainer. Loosen no test. Then run "
        "the tests and say what you changed.",
    ),
}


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


async def register(api: ExtensionApi) -> None:
    def run(template: str, arguments: str) -> Prompt:
        return Prompt(fill_in(template, arguments))

    def add(name: str, description: str, template: str, usage: str, order: int) -> None:
        api.add_slash_command(name, description, partial(run, template), usage=usage, order=order)

    for name, (description, template) in BUILT_IN.items():
        add(name, description, template, "[focus]", BELOW_BUILT_INS - 2)  # users may replace these
    for base in dict.fromkeys([api.config.home, api.config.workspace / ".oven"]):
        paths = await markdown_files(api.host, base / "commands")
        for document in await read_each(paths, partial(read_document, api.host), api.warn):
            description = document.line("description") or document.body.partition("\n")[0]
            name, usage = slash_name(document.path.stem), document.line("argument_hint")
            add(name, description[:100], document.body, usage, BELOW_BUILT_INS)
