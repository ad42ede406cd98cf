"""What a confined command sees of the file system, as arguments for bubblewrap. All blocks."""

import glob
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from oven.gate import Decision
from oven_app.features.sandbox.namespaces import Namespaces
from oven_app.project.repository import linked_folders, repository_around
from oven_app.safety.files import OPEN_IN_OVEN_HOME, FileRules
from oven_app.safety.paths import is_within
from oven_app.safety.survey import Findings

# Other programs keep their sockets here. Commands get the sandbox's own folders instead.
SHARED_FOLDERS = ("/tmp", "/var/tmp", "/run")


class Extras(NamedTuple):
    """Paths with their links resolved before any command could have changed one."""

    writable: list[str]
    readable: list[str]
    hidden: list[str]
    needed: list[str]  # what `SHARED_FOLDERS` would cover, but commands cannot do without


def needed_paths(workspace: str, environ: Mapping[str, str]) -> list[str]:
    """The home folder, the programs and the repository, if they are in a shared folder."""
    paths = [environ.get("HOME", ""), *environ.get("PATH", "").split(":"), "/run/current-system"]
    paths = [path for path in paths if not is_within(path, workspace)]
    if top := repository_around(workspace):
        linked = linked_folders(f"{top}/.git")
        paths += [top, *(path for path in linked if os.path.isfile(f"{path}/HEAD"))]
    covered = (
        path
        for path in map(os.path.normpath, paths)
        if any(path.startswith(f"{shared}/") for shared in SHARED_FOLDERS) and os.path.isdir(path)
    )
    return _outermost(covered)


def may_be_writable(files: FileRules) -> bool:
    """Whoever can write in a home folder can have the next login run anything."""
    holds_home = is_within(files.user_home, files.workspace)
    return not holds_home and not is_within(files.workspace, files.oven_home)


def mount_arguments(
    space: Namespaces, files: FileRules, findings: Findings, extras: Extras, read_only: bool
) -> list[str]:
    workspace = files.workspace
    mounts: dict[str, list[str]] = {}

    def bind(option: str, paths: Iterable[str]) -> None:
        mounts.update({path: [option, path] for path in paths})

    bind("--ro-bind", ["/", workspace])
    bind("--ro-bind-try", extras.needed)
    mounts |= {"/dev": ["--dev-bind", "/dev"], "/proc": ["--bind", "/proc"]}
    for path in filter(os.path.isdir, SHARED_FOLDERS):
        if path != workspace and not os.path.islink(path):
            mounts[path] = ["--tmpfs"] if path == "/run" else ["--bind", space.temporary]
    mounts[space.folder] = ["--tmpfs"]
    bind("--bind", [space.temporary])
    mounts |= {real: ["--bind", view] for real, view in space.cache_views.items()}
    writable = [] if read_only else [workspace] * may_be_writable(files) + _unmoved(extras.writable)
    bind("--bind-try", writable)

    # A command can make links that point anywhere, so these only ever take rights away.
    hidden = _hidden(files, findings, extras)
    guarded = map(os.path.realpath, _unwritable(files, findings))
    fixed = [path for path in guarded if any(is_within(path, folder) for folder in writable)]
    bind("--ro-bind-try", (p for p in fixed if not any(is_within(p, h) for h in hidden)))
    covered = [path for path in hidden if _is_in_view(path, mounts)]
    for path in covered:
        mounts[path] = ["--tmpfs"] if os.path.isdir(path) else ["--ro-bind", space.mask]
    open_folders = [f"{files.oven_home}/{name}" for name in OPEN_IN_OVEN_HOME]
    bind("--ro-bind-try", open_folders * (files.oven_home in covered) + _unmoved(extras.readable))

    arguments = [word for path in sorted(mounts) for word in (*mounts[path], path)]
    emptied = (path for path in covered if mounts[path] == ["--tmpfs"])
    return arguments + [word for path in emptied for word in ("--remount-ro", path)]


def _unmoved(paths: list[str]) -> list[str]:
    """Not those in whose place a command has put a link."""
    return [path for path in paths if os.path.realpath(path) == path]


def _hidden(files: FileRules, findings: Findings, extras: Extras) -> list[str]:
    above = (f"{folder}/.env" for folder in (files.user_home, *_parents(files.workspace)))
    secrets = [*filter(os.path.lexists, files.credentials), *filter(os.path.isfile, above)]
    paths = [path for path in secrets if not files.is_released(path)]
    paths += [files.oven_home, *findings.secret, *findings.unreadable, *extras.hidden]
    paths += [*_named_by_rules(files, writing=False), *_host_sockets()]
    resolved = {os.path.realpath(path) for path in paths if os.path.exists(path)}
    return _outermost(resolved - {*extras.readable})


def _unwritable(files: FileRules, findings: Findings) -> Iterator[str]:
    yield from (*findings.unwritable, *_named_by_rules(files, writing=True))
    for path in findings.control:
        yield path
        if path.endswith("/.git"):
            yield from linked_folders(path)
            # People link these to files that they keep in the working tree.
            yield from filter(os.path.islink, (f"{path}/hooks", f"{path}/config"))


def _named_by_rules(files: FileRules, *, writing: bool) -> Iterator[str]:
    """Outside the workspace nothing is searched, so there `**` reaches one level."""
    for entry in files.rules:
        if entry.decision is not Decision.RUN and entry.is_for_writing == writing:
            for folder, names in entry.patterns:
                if set(names) <= {"**"}:
                    yield folder
                elif not is_within(folder, files.workspace):
                    for depth in {names, tuple(name for name in names if name != "**")}:
                        pattern = os.path.join(glob.escape(folder), *depth)
                        yield from glob.iglob(pattern, include_hidden=True)


def _host_sockets() -> set[str]:
    """A read-only mount does not stop a connection. Commands' own sockets are not in this table."""
    with open("/proc/net/unix", "rb") as table:
        rows = (line.rstrip(b"\n").split(None, 7) for line in table)
        paths = {os.fsdecode(row[7]) for row in rows if len(row) == 8 and row[7][:1] == b"/"}
    return {path for path in paths if not os.path.isfile(path) and not os.path.isdir(path)}


def _is_in_view(path: str, mounts: Mapping[str, list[str]]) -> bool:
    """Whether a command would find the host's file at this path."""
    nearest = next(folder for folder in (path, *_parents(path)) if folder in mounts)
    is_own = nearest in ("/dev", "/proc") or mounts[nearest] == ["--tmpfs"]
    return not is_own and (nearest not in SHARED_FOLDERS or mounts[nearest][-1] == nearest)


def _outermost(paths: Iterable[str]) -> list[str]:
    known = set(paths)
    return sorted(path for path in known if known.isdisjoint(_parents(path)))


def _parents(path: str) -> Iterator[str]:
    while path != (path := os.path.dirname(path)):
        yield path
