"""The user's git settings for a working tree, and the files that they name. All blocks."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from oven_app.features.sandbox.git.disarming import names_in
from oven_app.features.sandbox.plan import Plan
from oven_app.features.sandbox.toolchains import without_logins
from oven_app.project.plumbing import GitFailed, Plumbing
from oven_app.project.refs import Stamp, read_if_there, stamp_of
from oven_app.project.repository import git_folders
from oven_app.safety.paths import is_within, is_within_any

_INCLUDE = re.compile(r"include(if\..*)?\.path")
_PROGRAMS = ("core.hookspath", "core.fsmonitor")


class Settings(NamedTuple):
    values: dict[str, str]
    obeyed: list[str]  # git runs these, or takes settings from them; they need not exist
    stores: list[str]  # where it borrows objects
    sources: dict[str, Stamp | None]

    def is_current(self) -> bool:
        return all(stamp_of(path) == stamp for path, stamp in self.sources.items())


def read_settings(top: str, environ: Mapping[str, str], search_path: str) -> Settings:
    home, folders = environ.get("HOME", ""), git_folders(top)
    config = f"{environ.get('XDG_CONFIG_HOME') or f'{home}/.config'}/git"
    own = [f"{folders[-1]}/config", f"{folders[0]}/config.worktree", f"{folders[-1]}/hooks"]
    files = [environ.get("GIT_CONFIG_GLOBAL") or f"{home}/.gitconfig", f"{config}/config"]
    stamps = {path: stamp_of(path) for path in own + files + [*map(os.path.realpath, files)]}
    env = {n: v for n, v in environ.items() if n.startswith(("HOME", "XDG_CONFIG", "GIT_CONFIG"))}
    listed = b""
    with suppress(GitFailed, OSError):
        listed = Plumbing(folders[0], search_path).query("config", "-lz", "--show-origin", env=env)
    fields = os.fsdecode(listed).split("\0")
    found = Settings({}, [], [], stamps)
    for origin, entry in zip(fields[::2], fields[1::2], strict=False):
        key, has_value, value = entry.partition("\n")
        found.values[key] = value if has_value else "true"
        path = home + value[1:] if value.startswith("~/") else value
        if _INCLUDE.fullmatch(key):
            path = os.path.join(os.path.dirname(origin.removeprefix("file:")), path)
            found.obeyed.append(os.path.normpath(path))
            stamps[path] = stamp_of(path)
        elif key == _PROGRAMS[0] or (key in _PROGRAMS and "/" in path):
            found.obeyed.append(os.path.normpath(os.path.join(top, path)))
    # People link these to files that they keep in the working tree.
    hooks = (f"{own[2]}/{name}" for name in names_in(own[2]))
    found.obeyed.extend(map(os.path.realpath, filter(os.path.islink, [*own, *hooks])))
    found.obeyed[:] = [path for path in found.obeyed if not is_within(top, path)]
    store = f"{folders[-1]}/objects"
    with suppress(OSError):
        lent = os.fsdecode(read_if_there(f"{store}/info/alternates") or b"").splitlines()
        found.stores.extend(os.path.normpath(os.path.join(store, line)) for line in lent if line)
    return found


def with_their_files(plan: Plan, settings: Iterable[Settings], home: str) -> Plan:
    """Commands can read what the settings name, but not change it. Secrets stay hidden."""
    protected, exempt, replaced = set(plan.protected), set(plan.exempt), dict(plan.replaced)
    for path in {path for each in settings for path in each.obeyed + each.stores}:
        real = os.path.realpath(path)
        is_closed = any(is_within(real, p) and not is_within(home, p) for p in plan.hidden)
        if is_closed or is_within(home, real) or not os.path.exists(real):
            continue
        if is_within_any(real, plan.writable):
            protected.add(real)
        elif not is_within_any(path, [plan.workspace, *plan.writable]) and plan.hiding()(path):
            exempt.add(path)
            if os.path.isfile(path):
                text = os.fsdecode(read_if_there(path) or b"")
                if without_logins(text) != text:
                    replaced[path] = without_logins(text)
    hidden = sorted({*plan.hidden, *replaced})
    return plan._replace(
        protected=sorted(protected), exempt=sorted(exempt), hidden=hidden, replaced=replaced
    )
