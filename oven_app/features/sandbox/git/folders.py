"""Listing git folders, and using one that a command can change at any moment. All blocks."""

import errno
import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, NamedTuple

from oven_app.project.refs import OPERATIONS, Stamp, stamp_of

FOLDER: Stamp = ()
BORROWED: Stamp = (0,)  # a folder of some other tool, which is not copied
WORKTREE = re.compile(r"(.*/)?worktrees/[^/]+/")  # a unit that shares its objects and branches
_COPIED = ("hooks", "info", "refs", "logs", "reftable", "rr-cache", "worktrees", "modules")
# There can be thousands of these. git replaces them, which shows in their folder's stamp.
_NUMEROUS = ("refs/remotes/", "refs/tags/", "logs/refs/", "rr-cache/", ".sample")
_FEW = 100


class Listing(NamedTuple):
    entries: dict[str, Stamp]  # a folder's path ends in a slash
    watched: dict[str, Stamp | None]  # by absolute path
    units: list[str]  # the folder itself as "", and those of its worktrees and submodules

    def is_current(self) -> bool:
        return bool(self.watched) and all(stamp_of(p) == s for p, s in self.watched.items())


def list_folder(root: str, *, is_real: bool) -> Listing:
    """Of a real git folder, only what a stand-in needs."""
    listing, waiting = Listing({}, {}, []), [("", True)]
    while waiting:
        prefix, may_be_unit = waiting.pop()
        listing.watched[f"{root}/{prefix}"] = stamp_of(f"{root}/{prefix}")
        try:
            with os.scandir(f"{root}/{prefix}") as found:
                names = {entry.name: entry.is_dir(follow_symlinks=False) for entry in found}
        except OSError:
            continue
        if is_unit := is_real and may_be_unit and names.get("HEAD") is False:
            listing.units.append(prefix)
        for name, is_folder in names.items():
            path = prefix + name
            if is_real and (name.endswith(".lock") or (is_unit and name in ("objects", "lfs"))):
                continue
            if is_folder and is_unit and name not in _COPIED + OPERATIONS:
                listing.entries[path] = BORROWED
            elif is_folder:
                listing.entries[f"{path}/"] = FOLDER
                leads_to_units = name in ("worktrees", "modules") if is_unit else may_be_unit
                waiting.append((f"{path}/", leads_to_units))
            elif stamp := stamp_of(f"{root}/{path}"):
                listing.entries[path] = stamp
                if len(names) < _FEW and not any(part in path for part in _NUMEROUS):
                    listing.watched[f"{root}/{path}"] = stamp
    return listing


def changed_between(old: dict[str, Stamp], new: dict[str, Stamp]) -> set[str]:
    return {path for path, _ in old.items() ^ new.items()}


def unit_of(path: str, units: Iterable[str]) -> str:
    return max((unit for unit in units if path.startswith(unit)), key=len, default="")


class Untrusted:
    """Follows no link, which could lead oven to read or write for a command what it may not."""

    def __init__(self, root: str) -> None:
        self.root = root

    def open(self, path: str) -> IO[bytes]:
        with self._beside(path) as (folder, name):
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise OSError(errno.EINVAL, "Not a regular file", path)
        return open(descriptor, "rb")

    def read(self, path: str) -> bytes | None:
        with suppress(OSError), self.open(path) as file:
            return file.read()
        return None

    def write(
        self, path: str, data: bytes, like: os.stat_result | None = None, mode: int = 0o666
    ) -> None:
        draft = f"oven-{os.urandom(6).hex()}.lock"
        with self._beside(path, make=True) as (folder, name):
            flags, mode = os.O_WRONLY | os.O_CREAT | os.O_EXCL, like.st_mode if like else mode
            with open(os.open(draft, flags, mode & 0o777, dir_fd=folder), "wb") as file:
                file.write(data)
            if like:
                times = like.st_atime_ns, like.st_mtime_ns
                os.utime(draft, ns=times, dir_fd=folder, follow_symlinks=False)
            self.remove(f"{path}/")
            os.rename(draft, name, src_dir_fd=folder, dst_dir_fd=folder)

    def link(self, path: str, target: str) -> None:
        self.remove(path)
        self.remove(f"{path}/")
        with self._beside(path, make=True) as (folder, name):
            os.symlink(target, name, dir_fd=folder)

    def make_folder(self, path: str) -> None:
        self.remove(path.rstrip("/"))
        with self._beside(f"{path.rstrip('/')}/.", make=True):
            pass

    def remove(self, path: str) -> None:
        """A folder only if the path ends in a slash, and then nothing else."""
        with suppress(FileNotFoundError, NotADirectoryError), self._beside(path) as (folder, name):
            is_folder = stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode)
            if is_folder and path.endswith("/"):
                shutil.rmtree(name, dir_fd=folder)
            elif not (is_folder or path.endswith("/")):
                os.unlink(name, dir_fd=folder)

    def remove_if_empty(self, path: str) -> None:
        with suppress(OSError), self._beside(path) as (folder, name):
            os.rmdir(name, dir_fd=folder)

    @contextmanager
    def _beside(self, path: str, *, make: bool = False) -> Iterator[tuple[int, str]]:
        *above, name = path.rstrip("/").split("/")
        folder = os.open(self.root, os.O_DIRECTORY)
        try:
            for part in above:
                if make:
                    with suppress(FileExistsError):
                        os.mkdir(part, dir_fd=folder)
                inner = os.open(part, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
                os.close(folder)
                folder = inner
            yield folder, name
        finally:
            os.close(folder)
