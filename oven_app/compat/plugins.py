"""Plugins that are installed in Claude Code or Codex, and switched on there."""

import os
import re
from pathlib import Path

from oven_app.compat import hooks, prompts, servers
from oven_app.compat.places import Place, Values
from oven_app.config.trust import Item
from oven_app.storage.files import names_in

_MANIFESTS = (".claude-plugin/plugin.json", ".codex-plugin/plugin.json", "plugin.json")
_NOT_KEPT = (".lsp.json", ".app.json", "bin", "output-styles")


async def read_claudes(
    users: Place, settings: list[tuple[Place, Path, Values]], answers: Values, *, in_full: bool
) -> None:
    """A project that switches one on, or its guards off, needs trust."""
    switched: dict[str, Item | None] = {}
    only_hooks = set()
    for place, path, values in settings:
        table = place.part(path, values, "enabledPlugins", dict)
        needs = place.to_trust(path, "enabledPlugins", table)
        for key, is_on in table.items():
            if needs:
                off = None if is_on else hooks.HooksOff(key.partition("@")[0])
                place.take(off, path, "plugin switch", needs)
            if is_on:
                switched.setdefault(key, needs)
                only_hooks.discard(key)
            else:
                only_hooks.add(key)
    if not (switched and in_full):
        return
    path = users.folder / "plugins/installed_plugins.json"
    installed = users.part(path, await users.settings(path), "plugins", dict)
    for key, needs in switched.items():
        copies = installed.get(key)
        roots = [
            Path(str(copy["installPath"]))
            for copy in (copies if isinstance(copies, list) else [copies])
            if isinstance(copy, dict) and "installPath" in copy
            if users.workspace.is_relative_to(str(copy.get("projectPath") or "/"))
        ]
        if roots and await users.host.stat(str(roots[-1])):
            plugin = users.of_plugin(key.partition("@")[0], roots[-1], needs)
            await _read(plugin, answers, only_hooks=key in only_hooks)
        elif key not in only_hooks:
            users.leave(path, f"the plugin {key}, which is not installed")


async def read_codexs(users: Place, path: Path, settings: Values, answers: Values) -> None:
    for key, entry in users.part(path, settings, "plugins", dict).items():
        if not isinstance(entry, dict) or entry.get("enabled") is False:
            continue
        name, _, market = key.partition("@")
        folder = users.folder / "plugins/cache" / market / name
        if versions := [each for each in await names_in(users.host, folder) if each[0] != "."]:
            await _read(users.of_plugin(name, folder / max(versions, key=_rank), None), answers)
        else:
            users.leave(path, f"the plugin {key}, which is not installed")


def _rank(version: str) -> tuple[bool, list[int]]:
    return version == "local", [int(number) for number in re.findall(r"\d{1,9}", version)]


async def _read(plugin: Place, answers: Values, *, only_hooks: bool = False) -> None:
    root, manifest, source = plugin.folder, Values(), plugin.folder
    for name in _MANIFESTS:
        if not manifest:
            source, manifest = root / name, await plugin.settings(root / name)

    def paths(key: str, usual: str, *, adds: bool = False) -> list[Path]:
        given = manifest.get(key)
        names = [each for each in (given if isinstance(given, list) else [given]) if each]
        found = [Path(os.path.normpath(root / each)) for each in names if isinstance(each, str)]
        found = [path for path in found if path.is_relative_to(root)]
        return list(dict.fromkeys([root / usual, *found] if adds or not found else found))

    for path in paths("hooks", "hooks/hooks.json", adds=True):
        await hooks.read_hooks(plugin, path, await plugin.settings(path))
    if isinstance(inline := manifest.get("hooks"), dict):
        await hooks.read_hooks(plugin, source, inline if "hooks" in inline else {"hooks": inline})
    if only_hooks:
        return
    for path in paths("skills", "skills", adds=True):
        await prompts.read_skills(plugin, path)
    for path in paths("commands", "commands"):
        await prompts.read_commands(plugin, path)
    for path in paths("agents", "agents"):
        await prompts.read_roles(plugin, path)
    for path in paths("mcpServers", ".mcp.json", adds=True):
        table = await plugin.settings(path)
        table = plugin.part(path, table, "mcpServers", dict) if "mcpServers" in table else table
        servers.read_servers(plugin, path, table, answers)
    if isinstance(inline := manifest.get("mcpServers"), dict):
        servers.read_servers(plugin, source, inline, answers)
    if unused := [name for name in await names_in(plugin.host, root) if name in _NOT_KEPT]:
        plugin.leave(root, ", ".join(unused))
