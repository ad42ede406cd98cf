"""Claude Code's and Codex's files, read as oven's own values. Nothing here changes them.

This file runs at every start. The readers load only where there is something to read.
"""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from oven.frozen import frozen
from oven.host import Host
from oven.host.protocol import user_home
from oven.host.thread_batch import run_batched
from oven.lazy import lazy_from
from oven_app.config.borrowed import Borrowed
from oven_app.config.settings import Config
from oven_app.extensions.api import ExtensionApi
from oven_app.extensions.loader import Loader
from oven_app.extensions.services import Catalog, Instruction, MoreInstructions
from oven_app.project.repository import project_folders
from oven_app.state import Row
from oven_app.storage.files import names_in

if TYPE_CHECKING:
    from oven_app.compat import instructions, reading, using
else:
    instructions, reading, using = lazy_from(__name__, "instructions reading using")

_INSTRUCTIONS = ("claude.md", ".claude", "claude.local.md", "agents.override.md")
# An administrator's settings for Claude Code.
MANAGED = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)


@frozen
class CompatSettings:
    compat: bool = True  # use the set-up of Claude Code and Codex


def homes(config: Config) -> tuple[Path, ...]:
    """Claude Code's folder, its file of state, Codex's folder, and the administrator's."""
    home, variables = Path(user_home(config.home_host)), config.home_host.environ
    claude, codex = (variables.get(name, "") for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME"))
    state = home / claude / ".claude.json"
    return home / (claude or ".claude"), state, home / (codex or ".codex"), MANAGED


async def read(host: Host, config: Config, with_users: bool) -> list[Borrowed]:
    if not config.peek(CompatSettings).compat:
        return []
    folders = [] if config.ignores_project else await project_folders(host, config.workspace)
    has_users = with_users and await run_batched(_any_exists, homes(config))
    if has_users or await _any_holds_a_set_up(host, folders):
        return await reading.Reader(host, config, homes(config), with_users).read(folders)
    return []


async def _any_holds_a_set_up(host: Host, folders: list[Path]) -> bool:
    for folder in folders:
        try:
            if await _holds(host, folder, (".claude", ".codex")):
                return True
        except OSError:
            return True  # the readers name the cause
    return False


async def _holds(host: Host, folder: Path, names: tuple[str, ...]) -> bool:
    return any(name.lower() in names for name in await names_in(host, folder))


def _any_exists(paths: Iterable[Path]) -> bool:
    return any(map(os.path.lexists, paths))


def _user_may_have_instructions(config: Config) -> bool:
    """Blocks."""
    home = user_home(config.home_host)
    above = (folder for folder in config.workspace.parents if folder.is_relative_to(home))
    with suppress(OSError):
        names = (name.lower() for folder in above for name in os.listdir(folder))
        return _any_exists(homes(config)) or any(name in _INSTRUCTIONS for name in names)
    return True


def register(api: ExtensionApi, loader: Loader) -> None:
    if not api.config.read(CompatSettings).compat:
        return

    @cache
    def theirs() -> "instructions.TheirInstructions":
        claude, _, codex, managed = homes(api.config)
        return instructions.TheirInstructions(api, claude, codex, managed)

    async def rows() -> list[Row]:
        for fragment in api.service(Catalog).fragments():
            if fragment.name == "instructions":
                await fragment.render()
        return [Row(f"From {path}: instructions", "completed") for path in theirs().used]

    async def of_user() -> list[Instruction]:
        may_have = await run_batched(_user_may_have_instructions, api.config)
        return await theirs().of_user() if may_have else []

    async def in_folder(folder: Path, own: list[Instruction]) -> list[Instruction]:
        has_theirs = await _holds(api.host, folder, _INSTRUCTIONS)
        return await theirs().in_folder(folder, own) if has_theirs else own

    def for_path(path: str) -> list[Instruction]:
        return theirs().for_path(path) if theirs.cache_info().currsize else []

    api.provide(MoreInstructions(of_user, in_folder, for_path))
    for report in ("status", "doctor"):
        api.add_to_report(report, rows)
    if api.config.all_borrowed:
        using.register(api, loader)
