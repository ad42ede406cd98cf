"""A plan as bubblewrap's arguments. All blocks."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from oven.host import disk
from oven_app.features.sandbox.bubblewrap.namespaces import Namespaces
from oven_app.features.sandbox.plan import TEMPORARY, Plan
from oven_app.safety.paths import is_within, is_within_any, outermost, parents

# Other programs keep their sockets here. Commands get the sandbox's own folders instead.
SHARED_FOLDERS = (*TEMPORARY, "/run")
_INSIDE_SHARED = tuple(f"{folder}/" for folder in SHARED_FOLDERS)
_EMPTY = ["--tmpfs"]
# Past this many, files are mounted faster by a program of oven's own.
_FEW_FILES = 40


class Mounts(NamedTuple):
    workspace: str
    arguments: list[str]
    files: list[tuple[str, str]]  # sources and targets, to mount read-only after the arguments
    host_paths: list[str]

    @property
    def all_arguments(self) -> list[str]:
        return self.arguments + [word for pair in self.files for word in ("--ro-bind", *pair)]


def mounts_for(space: Namespaces, plan: Plan, sockets: set[str]) -> Mounts:
    mounts: dict[str, list[str]] = {}  # by target, so that a later mount replaces an earlier one

    def bind(option: str, paths: Iterable[str]) -> None:
        mounts.update({path: [option, path] for path in paths})

    bind("--ro-bind", ["/", plan.workspace])
    needed = (path for path in plan.needed if path.startswith(_INSIDE_SHARED))
    bind("--ro-bind-try", outermost(filter(os.path.isdir, needed)))
    mounts |= {"/dev": ["--dev-bind", "/dev"], "/proc": ["--bind", "/proc"]}
    for path in filter(os.path.isdir, SHARED_FOLDERS):
        if path != plan.workspace and not os.path.islink(path):
            mounts[path] = _EMPTY if path == "/run" else ["--bind", space.temporary]
    mounts[space.folder] = _EMPTY
    bind("--ro-bind", [space.mask])
    bind("--bind", [space.temporary])
    mounts |= {real: ["--bind", view] for real, view in space.cache_views.items()}
    bind("--bind-try", plan.writable)
    bind("--ro-bind-try", plan.protected)
    for each in plan.stand_ins:
        mounts[each.real] = ["--bind" if each.is_writable else "--ro-bind", each.private]
        mounts[each.original] = ["--ro-bind", each.real]

    # From the outside in, as each decides whether those inside it are in view.
    hidden, emptied = {*plan.hidden, *(sockets - {*plan.readable})}, []
    for path in sorted({*hidden, *plan.exempt, *plan.readable}):
        is_in_view = _is_in_view(path, mounts)
        if path not in hidden and not is_in_view:
            bind("--ro-bind-try", [path])
        elif path in plan.replaced:
            mounts[path] = ["--ro-bind", _file_holding(space, plan.replaced[path])]
        elif path in hidden and is_in_view and os.path.isdir(path):
            mounts[path] = _EMPTY
            emptied.append(path)
        elif path in hidden and is_in_view:
            mounts[path] = ["--ro-bind", space.mask]
    for path in plan.scratch:
        nearest = _nearest_mount(path, mounts)
        is_linked = any(is_within(path, link) for link in plan.links)
        if nearest != path and nearest in emptied and not is_linked:
            mounts[path] = _EMPTY
    for path, target in plan.links.items():
        if not _is_in_view(path, mounts) and is_within_any(path, emptied):
            mounts[path] = ["--symlink", target]

    protected = filter(os.path.isfile, plan.protected)
    masked = (path for path in hidden if mounts.get(path) == ["--ro-bind", space.mask])
    singles = {*masked, *(path for path in protected if mounts[path] == ["--ro-bind-try", path])}
    host_paths = sorted({*mounts, *plan.pinned})
    files = [(mounts.pop(path)[1], path) for path in sorted(singles) if len(singles) > _FEW_FILES]
    # A folder cannot be moved while it is mounted on, even if later mounts cover that one. So
    # files still move in and out of it, as they would not across a mount that is in view.
    pins = [(["--ro-bind-try", path], path) for path in sorted(plan.pinned, reverse=True)]
    root, *others = ((mounts[path], path) for path in sorted(mounts))
    arguments = [word for words, path in (root, *pins, *others) for word in (*words, path)]
    arguments += [word for path in emptied for word in ("--remount-ro", path)]
    return Mounts(plan.workspace, arguments, files, host_paths)


def _file_holding(space: Namespaces, text: str) -> str:
    data = os.fsencode(text)
    path = f"{space.folder}/text-{hashlib.sha256(data).hexdigest()[:16]}"
    if not os.path.exists(path):
        with open(path, "wb") as file:
            file.write(data)
    return path


def host_sockets(plan: Plan) -> set[str]:
    """A read-only mount does not stop a connection. Commands' own sockets are not in this table."""
    with open("/proc/net/unix", "rb") as table:
        rows = (line.rstrip(b"\n").split(None, 7) for line in table)
        paths = {os.fsdecode(row[7]) for row in rows if len(row) == 8 and row[7][:1] == b"/"}
    real = map(disk.resolve, filter(os.path.exists, paths))
    # Most come and go where commands do not look, and would have the mounts worked out anew.
    shown = [*plan.shown, *plan.needed]
    near = (p for p in real if not p.startswith(_INSIDE_SHARED) or is_within_any(p, shown))
    return {path for path in near if not os.path.isfile(path) and not os.path.isdir(path)}


def _nearest_mount(path: str, mounts: Mapping[str, list[str]]) -> str:
    return next(folder for folder in (path, *parents(path)) if folder in mounts)


def _is_in_view(path: str, mounts: Mapping[str, list[str]]) -> bool:
    """Whether a command would find the host's file at this path."""
    nearest = _nearest_mount(path, mounts)
    is_own = nearest in ("/dev", "/proc") or mounts[nearest] == _EMPTY
    return not is_own and (nearest not in SHARED_FOLDERS or mounts[nearest][-1] == nearest)
