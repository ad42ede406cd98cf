"""Which files oven's own notes to the model must not name or quote."""

from collections.abc import Callable
from typing import NamedTuple

from oven_app.extensions.api import ExtensionApi
from oven_app.safety.files import FileRules


class HiddenFiles(NamedTuple):
    """From a sandbox: the paths that the user hid from commands. It may be asked on any thread."""

    covers: Callable[[str], bool]


def is_withheld(api: ExtensionApi, files: FileRules, path: str) -> bool:
    is_hidden = any(each.covers(path) for each in api.services(HiddenFiles))
    return is_hidden or bool(files.restriction([path], writing=False))
