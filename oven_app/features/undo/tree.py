"""Looking at the workspace's files. Everything here blocks."""

import hashlib
import os
import stat
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from attrs import field, frozen

from oven.host.creation_time import creation_time

# A file written this shortly before it was read could be written again under the same stamp.
_TICK_NS = 20_000_000
_COARSE_TICK_NS = 2_000_000_000  # where times are kept in whole seconds


class Stamp(NamedTuple):
    """While this stays the same, so does the content."""

    mode: int
    size: int
    modified: int
    changed: int
    inode: int

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    def is_settled_at(self, moment: int) -> bool:
        tick = _TICK_NS if self.changed % 1_000_000_000 else _COARSE_TICK_NS
        return self.changed + tick < moment


@frozen
class Version:
    """What is at a path. Two are equal if their kind, permissions and bytes are."""

    mode: int
    digest: str = ""  # of a file's bytes or a link's target
    inode: int = field(default=0, eq=False)
    # For what has no copy: a text that changes when the file, or the folder's list, does.
    # It starts with "!" if that is unreadable, and has the `identity` after an "@".
    unsaved: str = ""

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @property
    def is_unreadable(self) -> bool:
        return self.unsaved.startswith("!")

    @property
    def identity(self) -> str:
        """Of what has no copy. It survives a move, and unlike an inode is not used again."""
        return self.unsaved.partition("@")[2]


class Change(NamedTuple):
    path: str  # relative to the workspace, or absolute outside it
    before: Version | None
    after: Version | None


Listing: TypeAlias = dict[str, Stamp]

_KINDS = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)


def _stamp(info: os.stat_result) -> Stamp | None:
    """Sockets, pipes and devices count as absent."""
    if stat.S_IFMT(mode := info.st_mode) not in _KINDS:
        return None
    # Twice as quick as calling the class, and a scan makes one for each file.
    return tuple.__new__(
        Stamp, (mode, info.st_size, info.st_mtime_ns, info.st_ctime_ns, info.st_ino)
    )


def digest_of(data: bytes) -> str:
    """The id that git would give these bytes, so that a repository can stand in for a copy."""
    digest = hashlib.sha1(b"blob %d\0" % len(data), usedforsecurity=False)
    digest.update(data)
    return digest.hexdigest()


def parents(path: str) -> Iterator[str]:
    """The nearest first, without the workspace or the root."""
    while path := path.rpartition("/")[0]:
        yield path


def is_in(path: str, folder: str) -> bool:
    """Or is that folder."""
    return path == folder or path.startswith(f"{folder}/")


class Tree:
    def __init__(self, root: str, max_file_bytes: float) -> None:
        self.root = root
        self.max_file_bytes = max_file_bytes
        self.added: tuple[str, ...] = ()  # folders that are covered too, by absolute paths
        self._prefix = root.rstrip("/") + "/"

    def is_outside(self, path: str) -> bool:
        """Of the workspace and of the added folders."""
        return path.startswith("/") and not any(path.startswith(f"{top}/") for top in self.added)

    def absolute(self, path: str) -> str:
        return path if path.startswith("/") else self._prefix + path

    def relative(self, path: str) -> str:
        return path.removeprefix(self._prefix)

    def look(self, path: str) -> Stamp | None:
        """A path that leads through a link is another file's, so nothing is there."""
        folder = os.path.dirname(self.absolute(path))
        return self.stamp(path) if os.path.realpath(folder) == folder else None

    def stamp(self, path: str) -> Stamp | None:
        """Like `look`, for a path that is known to lead through no link."""
        try:
            return _stamp(os.lstat(self.absolute(path)))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def changed_after(self, path: str, moment: int) -> bool:
        """0 is an unknown moment. A deletion has no time, and restoring one loses nothing."""
        if stamp := self.look(path):
            return stamp.changed > moment and not (moment and stamp.is_folder)
        return not moment

    def unsaved(self, path: str, stamp: Stamp) -> Version:
        """The version of something that gets no copy."""
        full = self.absolute(path)
        mark = "" if os.access(full, os.R_OK) else "!"
        identity = f"{stamp.inode}:{creation_time(full) or stamp.modified}"
        return Version(stamp.mode, unsaved=f"{mark}{stamp.size}-{stamp.modified}@{identity}")

    def unsaved_at(self, path: str) -> Version | None:
        return self.unsaved(path, stamp) if (stamp := self.look(path)) else None

    def entries(self, folder: str) -> Listing:
        """What is directly in a folder. The workspace itself is the empty path."""
        listing: Listing = {}
        prefix = folder and folder + "/"
        try:
            descriptor = os.open(self.absolute(folder), os.O_DIRECTORY)
        except (FileNotFoundError, NotADirectoryError):
            return listing
        try:
            for name in os.listdir(descriptor):
                try:
                    if stamp := _stamp(os.lstat(name, dir_fd=descriptor)):
                        listing[prefix + name] = stamp
                except FileNotFoundError:
                    continue
        finally:
            os.close(descriptor)
        return listing

    def read(self, path: str, stamp: Stamp) -> tuple[Version, bytes]:
        """The version at a path, with the bytes that its digest stands for."""
        if stamp.is_folder:
            return Version(stamp.mode), b""
        if stamp.size > self.max_file_bytes:
            return self.unsaved(path, stamp), b""
        try:
            if stat.S_ISLNK(stamp.mode):
                data = os.readlink(os.fsencode(self.absolute(path)))
            else:
                with open(self.absolute(path), "rb", buffering=0, opener=_open_plainly) as file:
                    data = file.readall()
        except OSError:
            return self.unsaved(path, stamp), b""
        return Version(stamp.mode, digest_of(data), stamp.inode), data

    def version(self, path: str) -> tuple[Version | None, bytes]:
        stamp = self.look(path)
        return self.read(path, stamp) if stamp else (None, b"")


def _open_plainly(path: str, flags: int) -> int:
    """The file may have become a link or a pipe since it was listed."""
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
