"""What was taken from other programs' files, as oven's own values: see `Config.borrowed`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from oven.host import Host
from oven_app.config.trust import Item


class Borrowed(NamedTuple):
    value: object
    source: str  # a file or folder
    about: str = ""  # its kind, as reports count it
    needs: Item | None = None  # what must be trusted first


class BorrowedRule(NamedTuple):
    """It never lifts the sandbox, and never stops the start."""

    key: str  # allow, ask or deny
    tool: str
    pattern: str
    source: str


class WholeCommandRule(NamedTuple):
    """Such as `curl * | sh`. oven's rules see each command of a line alone."""

    key: str
    pattern: str
    source: str


class BorrowedFolder(NamedTuple):
    """One more for `add_dirs`."""

    path: str
    source: str


class BorrowedCommand(NamedTuple):
    name: str
    description: str
    usage: str
    fill_in: Callable[[str | None], str]  # from what was typed, if the user called it, to the text
    is_trusted: bool  # if so, it may replace a built-in prompt
    for_model: bool  # which may read it like a skill, as instructions often tell it to


class BorrowedSkill(NamedTuple):
    name: str
    description: str
    host: Host
    path: Path
    for_model: bool
    is_users: bool
    # From the file's text, and what was typed if the user called it, to what the model gets.
    fill_in: Callable[[str, str | None], str]


class BorrowedRole(NamedTuple):
    """With the fields of a role's file. Its model is only a wish."""

    path: Path
    fields: dict[str, Any]
    body: str


class BorrowedServer(NamedTuple):
    name: str
    entry: dict[str, Any]  # as under `mcp_servers`
    source: str
