"""A plan as bubblewrap's arguments. All blocks."""

import os
from collections.abc import Iterable, Mapping

from oven_app.features.sandbox.bubblewrap.namespaces import Namespaces
from oven_app.features.sandbox.plan import Plan
from oven_app.safety.paths import is_within_any, outermost, parents

# Other programs keep their sockets here. Commands get the sandbox's own folders instead.
SHARED_FOLDERS = ("/tmp", "/var/tmp", "/run")
_INSIDE_SHARED = tuple(f"{folder}/" for folder in SHARED_FOLDERS)


def mount_arguments(space: Namespaces, plan: Plan) -> list[str]:
    mounts: dict[str, list[str]] = {}  # by target, so that a later mount replaces an earlier one

    def bind(option: str, paths: Iterable[str]) -> None:
        mounts.update({path: [option, path] for path in paths})

    bind("--ro-bind", ["/", plan.workspace])
    needed = (path for path in plan.needed if path.startswith(_INSIDE_SHARED))
    bind("--ro-bind-try", outermost(filter(os.path.isdir, needed)))
    mounts |= {"/dev": ["--dev-bind", "/dev"], "/proc": ["--bind", "/proc"]}
    for path in filter(os.path.isdir, SHARED_FOLDERS):
        if path != plan.workspace and not os.path.islink(path):
            mounts[path] = ["--tmpfs"] if path == "/run" else ["--bind", space.temporary]
    mounts[space.folder] = ["--tmpfs"]
    bind("--bind", [space.temporary])
    mounts |= {real: ["--bind", view] for real, view in space.cache_views.items()}
    bind("--bind-try", plan.writable)
    bind("--ro-bind-try", plan.protected)

    hidden = outermost({*plan.hidden, *(_host_sockets() - {*plan.readable})})
    covered = [path for path in hidden if _is_in_view(path, mounts)]
    for path in covered:
        mounts[path] = ["--tmpfs"] if os.path.isdir(path) else ["--ro-bind", space.mask]
    bind("--ro-bind-try", (path for path in plan.exempt if is_within_any(path, covered)))
    bind("--ro-bind-try", plan.readable)

    arguments = [word for path in sorted(mounts) for word in (*mounts[path], path)]
    emptied = (path for path in covered if mounts[path] == ["--tmpfs"])
    return arguments + [word for path in emptied for word in ("--remount-ro", path)]


def _host_sockets() -> set[str]:
    """A read-only mount does not stop a connection. Commands' own sockets are not in this table."""
    with open("/proc/net/unix", "rb") as table:
        rows = (line.rstrip(b"\n").split(None, 7) for line in table)
        paths = {os.fsdecode(row[7]) for row in rows if len(row) == 8 and row[7][:1] == b"/"}
    real = map(os.path.realpath, filter(os.path.exists, paths))
    return {path for path in real if not os.path.isfile(path) and not os.path.isdir(path)}


def _is_in_view(path: str, mounts: Mapping[str, list[str]]) -> bool:
    """Whether a command would find the host's file at this path."""
    nearest = next(folder for folder in (path, *parents(path)) if folder in mounts)
    is_own = nearest in ("/dev", "/proc") or mounts[nearest] == ["--tmpfs"]
    return not is_own and (nearest not in SHARED_FOLDERS or mounts[nearest][-1] == nearest)
