"""What a plan says about repositories, and what a command may have left in one. All blocks."""

import os
import re
from collections.abc import Iterator

from oven.host import disk
from oven_app.project.repository import linked_folders, repository_around

# All that `git init`, `git clone` and `git config user.name` write.
_HARMLESS_SETTING = re.compile(
    r"\s*(\[(core|user|extensions|remote \"[^\"]*\"|branch \"[^\"]*\")\]|(repositoryformatversion"
    r"|filemode|bare|logallrefupdates|ignorecase|symlinks|objectformat|refstorage|name|email|url"
    r"|fetch|remote|merge)\s*=.*)?\s*"
)


def repository_paths(workspace: str) -> list[str]:
    """What git reads when it runs in the workspace."""
    if not (top := repository_around(workspace)):
        return []
    return [
        top,
        *(path for path in linked_folders(f"{top}/.git") if os.path.isfile(f"{path}/HEAD")),
    ]


def linked_paths(control: list[str]) -> Iterator[str]:
    """What each `.git` among these paths leads to, which needs the same protection."""
    for path in control:
        if path.endswith("/.git"):
            yield from linked_folders(path)
            # People link these to files that they keep in the working tree.
            yield from filter(os.path.islink, (f"{path}/hooks", f"{path}/config"))


def planted_in(control: str) -> list[str]:
    """The hooks and settings of a new `.git` that could make git run a program."""
    if not control.endswith("/.git"):
        return []
    try:
        hooks = os.listdir(f"{control}/hooks") if os.path.isdir(f"{control}/hooks") else []
        config = disk.read(f"{control}/config", 0, 1_000_000).decode(errors="replace")
    except OSError:
        return [control]  # a file or a link that points to a repository elsewhere
    planted = [f"{control}/hooks/{name}" for name in hooks if not name.endswith(".sample")]
    if not all(map(_HARMLESS_SETTING.fullmatch, config.splitlines())):
        planted.append(f"{control}/config")
    return planted + [path for path in [f"{control}/commondir"] if os.path.exists(path)]
