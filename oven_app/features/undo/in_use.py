"""Which files running programs have open for writing. Blocks. It needs Linux's /proc."""

import glob
import os
import stat
from contextlib import suppress

# SQLite keeps these beside a database, and they make sense only together with it.
_COMPANIONS = ("-journal", "-wal", "-shm")


def open_for_writing(paths: set[str]) -> set[str]:
    """Those of these absolute paths, as far as this user may see."""
    held: set[str] = set()
    for process in glob.glob("/proc/[0-9]*") if paths else ():
        with suppress(OSError):
            for name in os.listdir(f"{process}/fd"):
                with suppress(OSError):
                    if os.lstat(link := f"{process}/fd/{name}").st_mode & stat.S_IWUSR:
                        held.add(os.readlink(link))
            with open(f"{process}/maps", "rb") as maps:
                shared = (line.split(maxsplit=5) for line in maps if b" rw-s " in line)
                held.update(os.fsdecode(fields[-1].rstrip(b"\n")) for fields in shared)
    return paths & {path + ending for path in held for ending in ("", *_COMPANIONS)}
