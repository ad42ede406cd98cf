"""What is saved for a project goes by its path. This lets it follow when the folder is moved.

A folder is known by its inode and creation time, which no copy, clone or archive can have. Each
file of `places/` is named `IDENTITY.KEY` and holds the path. Once two folders have used what is
under a key, the identity is empty, and that stays with the path. All functions block.
"""

import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from oven.host.locks import locked
from oven.lazy import lazy
from oven_app.project.repository import repository_around
from oven_app.storage.files import workspace_key, write_atomically

if TYPE_CHECKING:
    from oven.host import creation_time
else:
    creation_time = lazy("oven.host.creation_time")

_MEMORIES = "memory/workspaces/{}"
_SAVED = (_MEMORIES, "permissions/{}.toml", "trust/{}.json")


def note_place(home: Path, folder: Path) -> None:
    """Says that this folder uses what is saved under its path."""
    key = workspace_key(str(folder))
    with suppress(OSError):
        identity, owners = _identity(folder), _owners(home, key)
        is_alone = all(_is_same(owner, identity) for owner in owners)
        _set_owner(home, key, identity if is_alone else "", folder)


def follow_move(home: Path, folder: Path) -> str:
    """Brings what was saved under the folder's former path. Returns what to tell the user."""
    key = workspace_key(str(folder))
    with suppress(OSError, ValueError):
        identity = _identity(folder) if (notes := _notes(home)) else ""
        related = [note for note in notes if note[0] == identity != "" or note[1] == key]
        if not related and _has_saved(home, key):
            note_place(home, folder)
        elif related and not (related == [(identity, key)] and _has_saved(home, key)):
            with locked(home / "places", os.O_RDONLY, wait=True):  # another oven may be at it
                return _sort_out(home, folder, key)
    return ""


def _sort_out(home: Path, folder: Path, key: str) -> str:
    news = _follow(home, folder)
    if (renamed := _renamed_owner(home, folder)) and _follow(home, renamed):
        news = f"The project that was here is now {renamed}, and what oven saved went with it."
    if _has_saved(home, key):
        note_place(home, folder)
    else:
        _forget_owners(home, key, _owners(home, key))
    return news


def _renamed_owner(home: Path, folder: Path) -> Path | None:
    """The neighbour that had this path, and made way for the folder."""
    for owner in filter(None, _owners(home, workspace_key(str(folder)))):
        if not _is_same(owner, _identity(folder)):
            with suppress(OSError):
                return next((p for p in folder.parent.iterdir() if _identity(p) == owner), None)
    return None


def _follow(home: Path, folder: Path) -> str:
    identity, own = _identity(folder), workspace_key(str(folder))
    for owner, key in _notes(home):
        if identity and owner == identity and key != own:
            former = _path_in(note := home / "places" / f"{owner}.{key}")
            if former == folder or _identity(former) != identity:  # not mounted in both places
                return _bring(home, note, folder)
    return ""


def _bring(home: Path, note: Path, folder: Path) -> str:
    """The note goes last, so that the next start finishes what a kill has cut short."""
    (identity, _, old), key = note.name.partition("."), workspace_key(str(folder))
    former, top = _path_in(note), repository_around(str(folder))
    # Only a `.git` that moved along tells a project from another that was put into its folder.
    is_certain = top == str(folder) or top not in (None, repository_around(str(former)))
    kinds, aside = _SAVED if is_certain else [_MEMORIES], ""
    if not _has_saved(home, old, kinds):
        note.unlink()
        return ""
    if _has_saved(home, key) and (owners := _owners(home, key)) != [identity]:
        if not (is_certain and len(owners) == 1 and owners[0]):
            return ""
        _set_owner(home, waiting := f"{key}-{owners[0]}", owners[0], folder)
        _move(home, key, waiting, _SAVED)
        aside = " The folder that was here gets its own back when oven opens it."
    _set_owner(home, key, identity, folder)
    _move(home, old, key, kinds)
    note.unlink()
    if not is_certain:
        return f"This project was moved from {former}, and keeps its memories."
    where = "is back in its place" if former == folder else f"was moved from {former}"
    return (
        f"This project {where}, and keeps its memories, saved rules and trust.{aside} "
        "Check the paths in /permissions."
    )


def _has_saved(home: Path, key: str, kinds: Iterable[str] = _SAVED) -> bool:
    return any((home / kind.format(key)).exists() for kind in kinds)


def _move(home: Path, old: str, new: str, kinds: Iterable[str]) -> None:
    for kind in kinds:
        if _has_saved(home, old, [kind]) and not _has_saved(home, new, [kind]):
            (home / kind.format(old)).rename(home / kind.format(new))


def _notes(home: Path) -> list[tuple[str, str]]:
    """Each identity and key."""
    with suppress(FileNotFoundError):
        return [name.partition(".")[::2] for name in os.listdir(home / "places")]
    return []


def _path_in(note: Path) -> Path:
    return Path(os.fsdecode(note.read_bytes()))


def _owners(home: Path, key: str) -> list[str]:
    return [owner for owner, each in _notes(home) if each == key]


def _set_owner(home: Path, key: str, identity: str, folder: Path) -> None:
    if identity not in (owners := _owners(home, key)):
        write_atomically(home / "places" / f"{identity}.{key}", os.fsencode(folder), sync=False)
    _forget_owners(home, key, set(owners) - {identity})


def _forget_owners(home: Path, key: str, owners: Iterable[str]) -> None:
    for owner in owners:
        (home / "places" / f"{owner}.{key}").unlink(missing_ok=True)


def _is_same(earlier: str, now: str) -> bool:
    """A device may get another number at a boot, and a folder may become a repository."""
    return bool(earlier) and now.partition("-")[2].startswith(earlier.partition("-")[2])


def _identity(folder: Path) -> str:
    """Empty where the file system keeps no creation time, as an inode alone is used again."""
    top = repository_around(str(folder))
    marks = []
    for path in [str(folder), *([f"{top}/.git"] if top else [])]:
        if not (created := creation_time.creation_time(path)):
            return ""
        marks += [os.lstat(path).st_ino, created]
    return "-".join(f"{mark:x}" for mark in [_mount_of(folder), *marks])


def _mount_of(folder: Path) -> int:
    """A container that shares oven's home sees the folder elsewhere, and that is no move."""
    device, top = os.lstat(path := str(folder)).st_dev, path
    while top != (parent := os.path.dirname(top)) and os.stat(parent).st_dev == device:
        top = parent
    return device << 32 | zlib.crc32(os.fsencode(top))
