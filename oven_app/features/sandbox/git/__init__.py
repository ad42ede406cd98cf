"""git in the sandbox.

No command can write in a real git folder. It finds a stand-in there: a private copy without the
objects, which it borrows. oven carries over what is safe of the changes (`carrying`), and resets
the rest (`mirror`). A repository that a command makes has no stand-in yet, so oven takes out of
it what git would run (`disarming`). What cannot work this way asks to run outside (`leaving`).
"""

import os
from collections.abc import Iterator

from oven_app.project.repository import linked_folders, repository_around


def repository_paths(workspace: str) -> list[str]:
    """What git reads when it runs in the workspace. Blocks."""
    if not (top := repository_around(workspace)):
        return []
    return [
        top,
        *(path for path in linked_folders(f"{top}/.git") if os.path.isfile(f"{path}/HEAD")),
    ]


def linked_paths(control: list[str]) -> Iterator[str]:
    """What each `.git` among these paths leads to, which needs the same protection. Blocks."""
    for path in control:
        if path.endswith("/.git"):
            yield from linked_folders(path)
