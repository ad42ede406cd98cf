"""The system calls that can change a file, and how to read their arguments."""

from typing import NamedTuple

from oven_app.extensions.services import WriteKind


class PathArgument(NamedTuple):
    """Which arguments make up a path."""

    folder: int | None  # a descriptor; without one, the current folder
    name: int | None  # without one, the descriptor itself is meant


class Call(NamedTuple):
    x86_64: int
    aarch64: int | None  # it has only the newer forms
    kind: WriteKind
    path: PathArgument
    source: PathArgument | None = None
    flags: int | None = None  # which argument has them


_FIRST, _SECOND = PathArgument(None, 0), PathArgument(None, 1)
_AT, _SECOND_AT = PathArgument(0, 1), PathArgument(2, 3)

# The numbers are those of <asm/unistd_64.h> and <asm-generic/unistd.h>.
CALLS = {
    "open": Call(2, None, "open", _FIRST, flags=1),
    "openat": Call(257, 56, "open", _AT, flags=2),
    "openat2": Call(437, 437, "open", _AT),  # its flags are in memory, where no filter can look
    "creat": Call(85, None, "open", _FIRST),
    "truncate": Call(76, 45, "truncate", _FIRST),
    "chmod": Call(90, None, "chmod", _FIRST),
    "fchmod": Call(91, 52, "chmod", PathArgument(0, None)),
    "fchmodat": Call(268, 53, "chmod", _AT),
    "fchmodat2": Call(452, 452, "chmod", _AT),
    "mkdir": Call(83, None, "make", _FIRST),
    "mkdirat": Call(258, 34, "make", _AT),
    "mknod": Call(133, None, "make", _FIRST),
    "mknodat": Call(259, 33, "make", _AT),
    "symlink": Call(88, None, "make", _SECOND),
    "symlinkat": Call(266, 36, "make", PathArgument(1, 2)),
    "link": Call(86, None, "link", _SECOND, _FIRST),
    "linkat": Call(265, 37, "link", _SECOND_AT, _AT),
    "unlink": Call(87, None, "remove", _FIRST),
    "unlinkat": Call(263, 35, "remove", _AT),
    "rmdir": Call(84, None, "remove", _FIRST),
    "rename": Call(82, None, "move", _SECOND, _FIRST),
    "renameat": Call(264, 38, "move", _SECOND_AT, _AT),
    "renameat2": Call(316, 276, "move", _SECOND_AT, _AT, flags=4),
}
IO_URING_SETUP = 425


class Machine(NamedTuple):
    name: str
    audit_arch: int
    seccomp: int
    exit_group_32: int  # the call's number in a 32-bit program

    def calls(self) -> dict[int, tuple[str, Call]]:
        """Each with its name, by number."""
        numbered = ((getattr(call, self.name), name, call) for name, call in CALLS.items())
        return {number: (name, call) for number, name, call in numbered if number is not None}


MACHINES = {
    "x86_64": Machine("x86_64", 0xC000003E, 317, 252),
    "aarch64": Machine("aarch64", 0xC00000B7, 277, 248),
}
