"""What a plan says about the user's home folder and oven's."""

import os

from oven.host import disk
from oven_app.safety.files import FileRules
from oven_app.safety.paths import CREDENTIALS, SYSTEM_SECRETS, is_within, parents

# Where people's own files are, also as Windows shows them to Linux.
_HOMES = ("/home", "/root", "/Users", "/var/home", "/mnt/c/Users")
# Many programs stop if they cannot keep a log, a lock or their first settings in one of these.
_SCRATCH = (".cache", ".config", ".local/share", ".local/state")


def scratch_folders(files: FileRules) -> list[str]:
    return [f"{files.user_home}/{name}" for name in _SCRATCH]


def may_be_writable(files: FileRules) -> bool:
    """Whether the workspace may. Writing in a home folder can make the next login run anything."""
    return not files.holds_home and not is_within(files.workspace, files.oven_home)


def private_folders(files: FileRules) -> list[str]:
    """The home folders, apart from one that the user chose to work in. Blocks."""
    homes = {disk.resolve(path) for path in (files.user_home, *_HOMES) if os.path.isdir(path)}
    return sorted(path for path in homes - {"/"} if not is_within(path, files.workspace))


def secrets(files: FileRules) -> list[str]:
    """oven's home, the user's credentials, and the `.env` files above the workspace. Blocks."""
    above = (f"{folder}/.env" for folder in (files.user_home, *parents(files.workspace)))
    credentials = (*(f"{files.user_home}/{name}" for name in CREDENTIALS), *SYSTEM_SECRETS)
    present = (path for path in credentials if os.access(path, os.F_OK))
    # Commands get it as a toolchain's settings, without any login that it holds.
    present = (path for path in present if files.holds_home or not path.endswith("/.npmrc"))
    paths = [*present, *filter(os.path.isfile, above)]
    return [files.oven_home, *(path for path in paths if not files.is_released(path))]
