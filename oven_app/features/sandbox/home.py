"""What a plan says about the user's home folder and oven's."""

import os

from oven_app.safety.files import FileRules
from oven_app.safety.paths import CREDENTIALS, is_within, parents


def may_be_writable(files: FileRules) -> bool:
    """Whether the workspace may. Writing in a home folder can make the next login run anything."""
    return not files.holds_home and not is_within(files.workspace, files.oven_home)


def secrets(files: FileRules) -> list[str]:
    """oven's home, the user's credentials, and the `.env` files above the workspace. Blocks."""
    above = (f"{folder}/.env" for folder in (files.user_home, *parents(files.workspace)))
    credentials = (f"{files.user_home}/{name}" for name in CREDENTIALS)
    paths = [*filter(os.path.lexists, credentials), *filter(os.path.isfile, above)]
    return [files.oven_home, *(path for path in paths if not files.is_released(path))]
