"""Claude Code's and Codex's files, read as oven's own values. Nothing here changes them.

This file runs at every start. The readers load only where there is something to read.
"""

import sys
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from oven.frozen import frozen
from oven.host import Host
from oven.host.protocol import user_home
from oven.lazy import lazy_from
from oven_app.config.borrowed import Borrowed
from oven_app.config.settings import Config
from oven_app.extensions.api import ExtensionApi
from oven_app.extensions.loader import Loader
from oven_app.extensions.services import Catalog, MoreInstructions
from oven_app.project.repository import project_folders
from oven_app.state import Row

if TYPE_CHECKING:
    from oven_app.compat import instructions, reading, using
else:
    instructions, reading, using = lazy_from(__name__, "instructions reading using")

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
    places = [(host, folder / name) for folder in folders for name in (".claude", ".codex")]
    places += [(config.home_host, path) for path in homes(config) if with_users]
    for its_host, path in places:
        try:
            if not await its_host.stat(str(path)):
                continue
        except OSError:
            pass  # the readers name the cause
        return await reading.Reader(host, config, homes(config), with_users).read(folders)
    return []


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

    api.provide(
        MoreInstructions(
            lambda: theirs().of_user(),
            lambda folder, own: theirs().in_folder(folder, own),
            lambda path: theirs().for_path(path),
        )
    )
    for report in ("status", "doctor"):
        api.add_to_report(report, rows)
    if api.config.all_borrowed:
        using.register(api, loader)
