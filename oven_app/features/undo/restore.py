"""Changing the files as a plan says. Everything here blocks."""

import os
import shutil
import stat
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from oven.host.disk import replacing
from oven.host.unchanged import ChangedMeanwhile, expecting_unchanged
from oven_app.features.undo.moves import Move
from oven_app.features.undo.planning import Plan
from oven_app.features.undo.store import SnapshotStore
from oven_app.features.undo.tree import Change, Tree, Version, digest_of, is_in
from oven_app.storage.files import open_private


def carry_out(tree: Tree, store: SnapshotStore, step: str, plan: Plan) -> int:
    """All or nothing, as far as the disk allows. What it replaces is first saved, as `step`.

    That may be the step of an attempt that was cut short. Returns the reversal's number.
    """
    is_new = step not in store.steps()
    with store.transaction():
        if is_new:
            store.add_step(step, tree.root)
        number = store.add_reversal(step)
        _save(tree, store, step, plan.inside_moves, ())
        for move in plan.moves:
            store.add_change(step, Change(move.source, move.version, None))
        _save(tree, store, step, plan.changes, plan.moves)
        for move in plan.moves:
            store.add_change(step, Change(move.target, None, move.version))
    has_moved = False
    try:
        _apply(tree, store, plan.inside_moves, ())
        has_moved = True
        _apply(tree, store, plan.changes, plan.moves)
    except OSError:
        with suppress(OSError):
            if has_moved:
                back = [Move(move.target, move.source, move.version) for move in plan.moves]
                _apply(tree, store, _back(tree, plan.changes), back)
            _apply(tree, store, _back(tree, plan.inside_moves), ())
            with store.transaction():
                store.drop_steps([step] if is_new else [])
        raise
    return number


def _save(
    tree: Tree, store: SnapshotStore, step: str, changes: list[Change], moves: Collection[Move]
) -> None:
    for change in changes:
        if not any(is_in(change.path, move.source) for move in moves):
            data = _unchanged(tree, change)
            if change.before and change.before.digest:
                store.put(change.before.digest, data)
        if change.after and change.after.digest:
            _content(store, change.path, change.after)
        store.add_change(step, change)


def _unchanged(tree: Tree, change: Change) -> bytes:
    now, data = tree.version(change.path)
    if now != change.before:
        raise _being_changed(change.path)
    return data


def _being_changed(path: str) -> OSError:
    return OSError(0, "It is being changed right now", path)


@contextmanager
def _until_its_rename(file: str, shown: str) -> Iterator[None]:
    """A save while the draft is written must not be replaced by it."""
    try:
        with expecting_unchanged([file]):
            yield
    except ChangedMeanwhile:
        raise _being_changed(shown) from None


def _back(tree: Tree, changes: list[Change]) -> list[Change]:
    """For those that were made, in whole or in part. What somebody else has saved stays."""
    found = ((change, tree.version(change.path)[0]) for change in changes)
    return [
        Change(path, now, before)
        for (path, before, after), now in found
        if now != before and (now in (after, None) or (now and now.is_folder))
    ]


def _content(store: SnapshotStore, path: str, version: Version) -> bytes:
    data = store.get(version.digest)
    if data is None or digest_of(data) != version.digest:
        raise OSError(0, "Its copy is damaged", path)
    return data


def _apply(
    tree: Tree, store: SnapshotStore, changes: list[Change], moves: Collection[Move]
) -> None:
    """Folders are unlocked first and get their permissions last."""
    changes = sorted(changes, key=lambda change: change.path)
    for path, before, _ in changes:
        if before and before.is_folder:
            os.chmod(tree.absolute(path), stat.S_IMODE(before.mode) | stat.S_IRWXU)
    for move in sorted(moves, key=lambda move: move.source, reverse=True):
        if (there := tree.unsaved_at(move.source)) and there.identity == move.version.identity:
            os.rename(tree.absolute(move.source), tree.absolute(move.resting_place))
    for change in reversed(changes):
        path, before, after = change
        if before and before.is_folder and not (after and after.is_folder):
            os.rmdir(tree.absolute(path))
        elif before and not before.is_folder and (not after or after.is_folder):
            _unchanged(tree, change)
            os.unlink(tree.absolute(path))
    rewritten: set[int] = set()
    for change in changes:
        path, before, after = change
        if after:
            full = tree.absolute(path)
            os.makedirs(full if after.is_folder else os.path.dirname(full), exist_ok=True)
            if not after.is_folder:
                data = _content(store, path, after)
                with _until_its_rename(full, path):
                    # Checked again, as a large undo takes a while. A hard link may have changed it.
                    now = tree.version(path)[0]
                    if now and now not in (before, after) and now.inode not in rewritten:
                        _unchanged(tree, change)
                    if _write(full, after, data):
                        rewritten.add(after.inode)
    for move in sorted(moves, key=lambda move: move.target):
        if os.path.lexists(resting := tree.absolute(move.resting_place)):
            os.makedirs(os.path.dirname(target := tree.absolute(move.target)), exist_ok=True)
            if os.path.lexists(target):
                raise _being_changed(move.target)
            os.rename(resting, target)
    for path, _, after in reversed(changes):
        if after and after.is_folder:
            os.chmod(tree.absolute(path), stat.S_IMODE(after.mode))


def _write(path: str, version: Version, data: bytes) -> bool:
    """Whether it wrote in place."""
    old = os.lstat(path) if os.path.lexists(path) else None
    permissions = stat.S_IMODE(version.mode)
    if old and stat.S_ISREG(old.st_mode) and old.st_nlink > 1 and old.st_ino == version.inode:
        # It was changed in place, so its other names changed too and must change back.
        os.chmod(path, stat.S_IRUSR | stat.S_IWUSR)
        with open(path, "r+b") as file:
            file.write(data)
            file.truncate()
        os.chmod(path, permissions)
        return True
    with replacing(path) as temporary:
        if version.is_link:
            os.symlink(data, os.fsencode(temporary))
        else:
            with open(temporary, "xb", opener=open_private) as file:
                file.write(data)
            owner = old or os.stat(os.path.dirname(path))
            with suppress(PermissionError):  # only root may give a file away
                os.chown(temporary, owner.st_uid, owner.st_gid)
            if old and stat.S_ISREG(old.st_mode):
                with suppress(OSError):  # for its extended attributes, where there are such
                    shutil.copystat(path, temporary)
                os.utime(temporary)
            os.chmod(temporary, permissions)
    return False
