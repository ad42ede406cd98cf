"""What is saved for a project goes by its path. This lets it follow when the folder is moved.

A folder is known by its inode and creation time, which no copy, clone or archive can have. Each
file of `places/` is named `IDENTITY.KEY` and holds the path. All functions block.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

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
    """Says that what is saved under this path is now this very folder's."""
    key, places = workspace_key(str(folder)), home / "places"
    with suppress(OSError):
        note = places / f"{_identity(folder)}.{key}"
        if not note.exists():
            for earlier in places.glob(f"*.{key}"):
                earlier.unlink()
            write_atomically(note, os.fsencode(folder), sync=False)


def follow_move(home: Path, folder: Path) -> str:
    """Brings what was saved under the folder's former path. Returns what to tell the user."""
    key = workspace_key(str(folder))
    with suppress(OSError, ValueError):
        if any((home / saved.format(key)).exists() for saved in _SAVED):
            note_place(home, folder)
            return ""
        names, identity = os.listdir(home / "places"), _identity(folder)
        for name in names:
            if identity and name.startswith(f"{identity}."):
                note = home / "places" / name
                former = Path(os.fsdecode(note.read_bytes()))
                if _identity(former) != identity:  # else it is mounted in both places
                    note.unlink()
                    return _bring(home, former, folder)
    return ""


def _bring(home: Path, former: Path, folder: Path) -> str:
    # Only a `.git` that moved along tells a project from another that was put into its folder.
    is_certain = repository_around(str(folder)) not in (None, repository_around(str(former)))
    moved = 0
    for saved in _SAVED if is_certain else [_MEMORIES]:
        old, new = (home / saved.format(workspace_key(str(each))) for each in (former, folder))
        with suppress(FileNotFoundError):
            old.rename(new)
            moved += 1
    if not moved:
        return ""
    note_place(home, folder)
    what = "memories, saved rules and trust" if is_certain else "memories"
    advice = " Check the paths in /permissions." if is_certain else ""
    return f"This project was moved from {former}, and keeps its {what}.{advice}"


def _identity(folder: Path) -> str:
    """Empty where the file system keeps no creation time, as an inode alone is used again."""
    top = repository_around(str(folder))
    marks = []
    for path in [str(folder), *([f"{top}/.git"] if top else [])]:
        if not (created := creation_time.creation_time(path)):
            return ""
        info = os.lstat(path)
        marks += [info.st_dev, info.st_ino, created]
    return "-".join(f"{mark:x}" for mark in marks)
