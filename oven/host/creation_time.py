"""When a file was made. Unlike its other times, this survives a move and is not copied."""

import ctypes
import os
import struct
from contextlib import suppress

# From <linux/stat.h> and <fcntl.h>.
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME = -100, 0x100, 0x800
_STATX_BYTES, _BTIME_OFFSET = 256, 80

_statx = getattr(ctypes.CDLL(None), "statx", None)


def creation_time(path: str) -> int:
    """In nanoseconds; 0 if the file system keeps none."""
    with suppress(OSError):
        return _from_statx(path) or int(getattr(os.lstat(path), "st_birthtime", 0) * 1e9)
    return 0


def is_only_name_of_older_file(path: str, moment: int) -> bool:
    """Where the file system keeps no creation time, the last modification stands in."""
    try:
        info = os.lstat(path)
    except OSError:
        return False
    return info.st_nlink == 1 and (creation_time(path) or info.st_mtime_ns) < moment


def _from_statx(path: str) -> int:
    result = ctypes.create_string_buffer(_STATX_BYTES)
    arguments = (_AT_FDCWD, os.fsencode(path), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, result)
    if not _statx or _statx(*arguments) or not struct.unpack_from("I", result)[0] & _STATX_BTIME:
        return 0
    seconds, nanoseconds = struct.unpack_from("qI", result, _BTIME_OFFSET)
    return int(seconds * 1_000_000_000 + nanoseconds)
