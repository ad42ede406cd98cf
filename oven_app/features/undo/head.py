"""Where a repository's HEAD is, read from its files. Everything here blocks."""

import os
import re
from functools import lru_cache
from pathlib import Path

from oven.host import disk
from oven_app.project.repository import git_folders, repository_around

_MAX_BYTES = 1_024
_NO_COMMIT = "no commit"


def head_of(workspace: str) -> str:
    """Such as "main at 3f2a91c"; empty outside a repository."""
    if not (top := repository_around(workspace)):
        return ""
    folders = git_folders(top)
    head = _first_line(f"{folders[0]}/HEAD")
    if not head.startswith("ref: "):
        return head and f"a detached HEAD at {head[:10]}"
    ref = head.removeprefix("ref: ")
    commit = _first_line(f"{folders[-1]}/{ref}") or _packed(f"{folders[-1]}/packed-refs", ref)
    return f"{ref.removeprefix('refs/heads/')} at {commit[:10] or _NO_COMMIT}"


def head_note(before: str, workspace: str) -> str:
    """For the reply to an undo, which leaves commits and branches alone."""
    if (now := head_of(workspace)) in (before, ""):
        return ""
    branch, _, commit = before.rpartition(" at ")
    note = f"git is still on {now}; before these steps it was on {before}."
    if commit != _NO_COMMIT and now.startswith(f"{branch} at "):
        return f"{note} `git reset {commit}` goes back there and changes no file."
    return f"{note} Restored files show as changes on top of where it is now."


def _first_line(path: str) -> str:
    try:
        return os.fsdecode(disk.read(path, 0, _MAX_BYTES)).partition("\n")[0].strip()
    except (OSError, ValueError):
        return ""


def _packed(file: str, ref: str) -> str:
    try:
        return _search_packed(file, os.stat(file).st_ctime_ns, ref)
    except OSError:
        return ""


@lru_cache(maxsize=8)
def _search_packed(file: str, changed: int, ref: str) -> str:
    """`changed` is there for the cache: the file can hold megabytes."""
    line = rb"^([0-9a-f]+) %s$" % re.escape(os.fsencode(ref))
    found = re.search(line, Path(file).read_bytes(), re.MULTILINE)
    return found[1].decode() if found else ""
