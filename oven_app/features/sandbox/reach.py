"""What confined commands find at a path. All blocks."""

import os
from collections.abc import Iterable, Mapping

from oven_app.features.sandbox.plan import TEMPORARY, Plan
from oven_app.features.sandbox.toolchains import Toolchains
from oven_app.safety.paths import is_within, is_within_any

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/opt", "/etc", "/nix/store", "/snap"),
    *("/System/Library", "/Library/Developer", "/Library/Frameworks", "/Applications"),
)
# A command finds other things here than oven does.
_NOT_SHARED = (*TEMPORARY, "/run", "/proc", "/dev", "/sys", "/private/tmp", "/private/var")


def is_installed(path: str, toolchains: Toolchains, private: Iterable[str]) -> bool:
    """Whether it is of the system or a toolchain, and so can be read even with no sandbox."""
    if any(is_within(login, path) for login in toolchains.redacted):
        return False
    is_private = any(is_within(path, folder) or is_within(folder, path) for folder in private)
    return is_within_any(path, toolchains.paths) or (
        is_within_any(path, _SYSTEM) and not is_private
    )


def commands_read(path: str, plan: Plan) -> bool:
    """Whether they find the same file here, or the same folder apart from what it hides."""
    if plan.hiding()(path):
        return False
    if is_within_any(path, plan.shown):
        return True
    return not any(is_within(path, folder) or is_within(folder, path) for folder in _NOT_SHARED)


def commands_file(
    path: str, temporary: str, layers: Mapping[str, str], *, may_be_new: bool
) -> str | None:
    """Where the file really is that commands know by this path, if they have their own.

    `layers` has, for a folder such as a cache, the folder that holds the commands' changes to it.
    """
    if is_within(path, temporary):
        return path
    for folder, own in {**dict.fromkeys(TEMPORARY, temporary), **layers}.items():
        if not is_within(path, folder):
            continue
        below = path.removeprefix(folder)
        twin = os.path.realpath(own + below)
        if not is_within(twin, own):
            continue
        # A name that is taken in the machine's own /tmp means that file or folder.
        is_free = not os.path.lexists("/".join([folder, *below.split("/")[1:2]]))
        is_own = os.path.isfile(twin) or (os.path.isdir(twin) and not os.path.lexists(path))
        if is_own or (may_be_new and is_free and own == temporary):
            return twin
    return None
