"""A program that mounts many single files read-only, in a mount namespace that exists already.

bubblewrap reads the whole table of mounts after each one, and takes at most 9,000 arguments.
The arguments are a user namespace, a mount namespace, and a file of sources and targets, each
ended by a NUL. It runs on the standard library alone.
"""

import ctypes
import os
import sys

_READ_ONLY, _NO_SUID, _NO_DEVICES, _NO_EXEC, _REMOUNT, _BIND = 1, 2, 4, 8, 32, 4096


def main(user: str, mount: str, listing: str) -> None:
    libc = ctypes.CDLL(None, use_errno=True)

    def check(result: int, subject: str | bytes) -> None:
        if result:
            raise OSError(number := ctypes.get_errno(), os.strerror(number), subject)

    with open(listing, "rb") as file:
        words = file.read().split(b"\0")
    for name, descriptor in [(name, os.open(name, os.O_RDONLY)) for name in (user, mount)]:
        check(libc.setns(descriptor, 0), name)
    for source, target in zip(words[::2], words[1::2], strict=False):
        try:
            check(libc.mount(source, target, None, ctypes.c_ulong(_BIND), None), target)
            # The kernel refuses a remount that drops one of these.
            kept = os.statvfs(target).f_flag & (_NO_SUID | _NO_DEVICES | _NO_EXEC)
            flags = ctypes.c_ulong(_BIND | _REMOUNT | _READ_ONLY | kept)
            check(libc.mount(None, target, None, flags, None), target)
        except FileNotFoundError:
            if os.path.exists(target):
                raise


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OSError as error:
        sys.exit(str(error))
