"""Working out what taking changes back means for the files as they are now, and doing it.

Everything here blocks.
"""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress

from attrs import Factory, define

from oven.host.disk import replacing
from oven_app.features.undo.journal import NO_COPY, NOT_WATCHED
from oven_app.features.undo.store import SnapshotStore
from oven_app.features.undo.tree import Change, Tree, Version, digest_of, parents
from oven_app.storage.files import open_private

_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}


def is_cache(path: str) -> bool:
    """Tools rewrite these all the time, so they are neither listed nor worth a conflict."""
    return not _CACHES.isdisjoint(path.split("/"))


@define
class Plan:
    changes: list[Change] = Factory(list)  # from what is there now, to what should be
    conflicts: list[str] = Factory(list)  # changed since by someone else, and left as they are
    gaps: list[tuple[str, str]] = Factory(list)  # a path, if there is one, and a reason


def by_path(changes: Iterable[Change]) -> dict[str, list[Change]]:
    grouped: dict[str, list[Change]] = {}
    for change in changes:
        grouped.setdefault(change.path, []).append(change)
    return grouped


def plan_reversal(tree: Tree, store: SnapshotStore, made: Iterable[Change], *, force: bool) -> Plan:
    plan = Plan()
    wanted: dict[str, Change] = {}
    for path, history in sorted(by_path(made).items()):
        if lacking := [v for c in history for v in (c.before, c.after) if _lacks_copy(store, v)]:
            is_folder = any(version and version.is_folder for version in lacking)
            plan.gaps.append((f"{path}/", NOT_WATCHED) if is_folder else (path, NO_COPY))
            continue
        now, first = tree.version(path)[0], history[0].before
        if now == first:
            continue
        if (now and now.unsaved) or not (force or _leads_to(history, now)):
            plan.conflicts.append(path)
        else:
            wanted[path] = Change(path, now, first)
    for path in sorted(wanted):
        if wanted[path].after and not _has_a_place(tree, path, wanted):
            plan.conflicts.append(wanted.pop(path).path)
    for path in sorted(wanted, reverse=True):
        if _removes_folder(wanted[path]) and not _gets_empty(tree, path, wanted):
            # A new folder that now holds somebody's files simply stays.
            plan.conflicts += [path] if wanted.pop(path).after else []
    plan.changes = list(wanted.values())
    # Most files outside the workspace are temporary ones, which must not hold up the rest.
    outside = {path for path in plan.conflicts if os.path.isabs(path)}
    plan.gaps += [(path, "outside the workspace, and changed since") for path in sorted(outside)]
    plan.conflicts = sorted(path for path in set(plan.conflicts) - outside if not is_cache(path))
    return plan


def _lacks_copy(store: SnapshotStore, version: Version | None) -> bool:
    if version and version.digest:
        return not store.holds(version.digest)
    return bool(version and version.unsaved)


def _leads_to(history: list[Change], now: Version | None) -> bool:
    """Whether these changes alone explain what is there, though some may have been reverted."""
    for change in reversed(history):
        if now not in (change.after, change.before):
            return False
        now = change.before
    return True


def _has_a_place(tree: Tree, path: str, wanted: dict[str, Change]) -> bool:
    """Nothing is ever written through a link or a file that took a folder's place."""
    for parent in parents(path):
        there = wanted[parent].after if parent in wanted else tree.look(parent)
        if there and not there.is_folder:
            return False
    return True


def _removes_folder(change: Change) -> bool:
    _, before, after = change
    return bool(before and before.is_folder and not (after and after.is_folder))


def _gets_empty(tree: Tree, folder: str, wanted: dict[str, Change]) -> bool:
    inside = (wanted.get(f"{folder}/{name}") for name in os.listdir(tree.absolute(folder)))
    return all(change and not change.after for change in inside)


def carry_out(tree: Tree, store: SnapshotStore, step: str, changes: list[Change]) -> None:
    """All or nothing, as far as the disk allows. What it replaces is first saved, as `step`.

    That may be the step of an attempt that was cut short.
    """
    is_new = step not in store.steps()
    with store.transaction():
        if is_new:
            store.add_step(step)
        for change in changes:
            now, data = tree.version(change.path)
            if now != change.before:
                raise OSError(0, "It is being changed right now", change.path)
            if now and now.digest:
                store.put(now.digest, data)
            if change.after and change.after.digest:
                _content(store, change.path, change.after)
            store.add_change(step, change)
    try:
        _apply(tree, store, changes)
    except OSError:
        back = (Change(path, tree.version(path)[0], before) for path, before, _ in changes)
        with suppress(OSError):
            _apply(tree, store, [change for change in back if change.before != change.after])
            with store.transaction():
                store.drop_steps([step] if is_new else [])
        raise


def _content(store: SnapshotStore, path: str, version: Version) -> bytes:
    data = store.get(version.digest)
    if data is None or digest_of(data) != version.digest:
        raise OSError(0, "Its copy is damaged", path)
    return data


def _apply(tree: Tree, store: SnapshotStore, changes: list[Change]) -> None:
    """Folders are unlocked first and get their permissions last."""
    changes = sorted(changes, key=lambda change: change.path)
    for path, before, _ in changes:
        if before and before.is_folder:
            os.chmod(tree.absolute(path), stat.S_IMODE(before.mode) | stat.S_IRWXU)
    for path, before, after in reversed(changes):
        if before and not (after and after.is_folder == before.is_folder):
            (os.rmdir if before.is_folder else os.unlink)(tree.absolute(path))
    for path, _, after in changes:
        if after:
            full = tree.absolute(path)
            os.makedirs(full if after.is_folder else os.path.dirname(full), exist_ok=True)
            if not after.is_folder:
                _write(full, after, _content(store, path, after))
    for path, _, after in reversed(changes):
        if after and after.is_folder:
            os.chmod(tree.absolute(path), stat.S_IMODE(after.mode))


def _write(path: str, version: Version, data: bytes) -> None:
    old = os.lstat(path) if os.path.lexists(path) else None
    permissions = stat.S_IMODE(version.mode)
    if old and stat.S_ISREG(old.st_mode) and old.st_nlink > 1 and old.st_ino == version.inode:
        # It was changed in place, so its other names changed too and must change back.
        os.chmod(path, stat.S_IRUSR | stat.S_IWUSR)
        with open(path, "r+b") as file:
            file.write(data)
            file.truncate()
        os.chmod(path, permissions)
        return
    with replacing(path) as temporary:
        if version.is_link:
            os.symlink(data, os.fsencode(temporary))
        else:
            with open(temporary, "xb", opener=open_private) as file:
                file.write(data)
            owner = old or os.stat(os.path.dirname(path))
            with suppress(PermissionError):  # only root may give a file away
                os.chown(temporary, owner.st_uid, owner.st_gid)
            os.chmod(temporary, permissions)
