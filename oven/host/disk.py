"""Blocking file access that neither hangs on special files nor leaves a file half written."""

import errno
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from oven.host.protocol import FileInfo
from oven.host.unchanged import check_unchanged, note_own_write

_CHUNK_BYTES = 65_536


def resolve(path: str) -> str:
    try:
        return path if _is_real(path) else os.path.realpath(path)
    except ValueError:
        raise OSError(errno.EINVAL, "Not a valid file name", ascii(path)) from None


def _is_real(path: str) -> bool:
    """Most paths are, and Linux can confirm that in a fraction of `realpath`'s time."""
    if sys.platform != "linux":
        return False
    try:
        descriptor = os.open(path, os.O_PATH)
        try:
            return os.readlink(f"/proc/self/fd/{descriptor}") == path
        finally:
            os.close(descriptor)
    except OSError:
        return False


def describe(path: str) -> FileInfo | None:
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISREG(status.st_mode):
        return FileInfo("file", status.st_size)
    return FileInfo("folder" if stat.S_ISDIR(status.st_mode) else "special", 0)


def read(path: str, offset: int, size: int) -> bytes:
    status = _regular(path)  # merely opening a device or a FIFO can have effects
    with open(path, "rb", opener=_open_without_waiting) as file:
        file.seek(offset)
        if size < 0:
            return file.read() or b""
        # A read allocates all that it asks for. The stated size is only a guess at what is
        # there: a file may grow, and those of /proc state none.
        pieces, wanted = [], max(status.st_size - offset, _CHUNK_BYTES)
        while size and (piece := file.read(min(size, wanted))):
            pieces.append(piece)
            size, wanted = size - len(piece), _CHUNK_BYTES
        return b"".join(pieces)


def write(path: str, data: bytes) -> None:
    target = resolve(path)
    try:
        if not os.path.lexists(target):
            os.makedirs(os.path.dirname(target), exist_ok=True)
            _replace(target, data, None)
        else:
            status = _regular(target)
            if not os.access(target, os.W_OK):
                raise OSError(errno.EACCES, "The file is read-only")
            if status.st_nlink > 1 or not _try_to_replace(target, data, status):
                _overwrite(target, data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    note_own_write(target)


@contextmanager
def replacing(path: str, *, beside: str = "") -> Iterator[str]:
    """A free name beside `path`. What the block makes there becomes `path`, whole or not at all."""
    draft = draft_beside(beside or path)
    try:
        yield draft
        check_unchanged(path)
        os.replace(draft, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft)
        raise


def draft_beside(path: str) -> str:
    return os.path.join(os.path.dirname(path), f".oven-{os.getpid()}-{os.urandom(6).hex()}.tmp")


def remove_drafts_beside(paths: Iterable[str]) -> None:
    """Those that a killed process did not get to rename. Another oven may be writing its own."""
    for folder in set(map(os.path.dirname, paths)):
        with suppress(OSError):
            for name in os.listdir(folder):
                draft = re.fullmatch(r"\.oven-(?:(\d{1,9})-)?[0-9a-f]{12}\.tmp", name)
                if draft and not (draft[1] and _is_another_process(int(draft[1]))):
                    os.unlink(os.path.join(folder, name))


def _is_another_process(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return error.errno == errno.EPERM
    return pid != os.getpid()


def _open_without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK | os.O_NOCTTY)


def _regular(path: str) -> os.stat_result:
    status = os.stat(path)
    if stat.S_ISDIR(status.st_mode):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), path)
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "Not a regular file, but a pipe, socket or device", path)
    return status


def _try_to_replace(path: str, data: bytes, old: os.stat_result) -> bool:
    """False for a file that is someone else's, is a mount point or sits in a read-only folder."""
    try:
        _replace(path, data, old)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EBUSY, errno.EROFS, errno.EINVAL):
            raise
        return False
    return True


def _replace(path: str, data: bytes, old: os.stat_result | None) -> None:
    with replacing(path) as draft:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666)
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            if old:
                _copy_metadata(path, old, descriptor)
                os.fsync(descriptor)  # or a power cut could leave neither version


def _copy_metadata(path: str, old: os.stat_result, descriptor: int) -> None:
    new = os.fstat(descriptor)
    if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
        os.fchown(descriptor, old.st_uid, old.st_gid)
    os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
    if sys.platform == "linux":
        with suppress(OSError):  # not every file system has extended attributes
            for name in os.listxattr(path):
                os.setxattr(descriptor, name, os.getxattr(path, name))


def _overwrite(path: str, data: bytes) -> None:
    """In place, which keeps hard links. The file grows first, so a full disk harms nothing."""
    with open(path, "r+b", buffering=0) as file:
        original = file.readall()
        check_unchanged(path)

        def put(content: bytes, offset: int) -> None:
            while content:
                written = os.pwrite(file.fileno(), content, offset)
                content, offset = content[written:], offset + written

        try:
            put(data[len(original) :], len(original))
            put(data[: len(original)], 0)
            file.truncate(len(data))
            os.fsync(file.fileno())
        except OSError:
            file.truncate(len(original))
            put(original, 0)
            raise
