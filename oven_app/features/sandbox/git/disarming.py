"""Taking out of a repository that a command has made whatever git would run. All blocks.

Nothing is deleted: it stays beside its old place, under a name that git ignores.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress

from oven_app.features.sandbox.git.carrying import harmless_part, is_working_tree
from oven_app.features.sandbox.git.folders import Untrusted
from oven_app.features.sandbox.git.index import ESCAPING
from oven_app.features.sandbox.git.objects import ALTERNATES, copy_borrowed
from oven_app.project.plumbing import GitFailed, Plumbing
from oven_app.project.refs import OPERATIONS
from oven_app.safety.git_settings import is_harmless, is_lfs_hook

ENDING = ".disabled"
CONTROLS = ("config", "config.worktree", "commondir", "hooks")


def set_aside(path: str) -> str:
    os.rename(path, _free_name(path))
    return path


def _free_name(path: str) -> str:
    while os.path.lexists(path := path + ENDING):
        pass
    return path


def names_in(folder: str) -> list[str]:
    try:
        return [] if os.path.islink(folder) else sorted(os.listdir(folder))
    except OSError:
        return []


def cut_links(root: str, originals: Mapping[str, str]) -> Iterator[str]:
    """Through a link, a later command could change the folder, or oven write elsewhere.

    `originals` has the real folder for each path that only commands can see.
    """
    os.chmod(root, os.stat(root).st_mode | 0o700)
    for folder, inner, files in os.walk(root):
        for path in (f"{folder}/{name}" for name in inner + files):
            info = os.lstat(path)
            if os.path.islink(path):
                if not path.endswith(ENDING):
                    yield set_aside(path)
            elif os.path.isdir(path):
                os.chmod(path, info.st_mode | 0o700)
            elif info.st_nlink > 1:
                inside, name = Untrusted(root), os.path.relpath(path, root)
                inside.write(name, inside.read(name) or b"", info)
    if (own := copy_borrowed(Untrusted(root).read(ALTERNATES), root, originals)) is not None:
        Untrusted(root).write(ALTERNATES, own)


def disarm(git: Plumbing, workspace: str, *, is_worktree: bool = False) -> Iterator[str]:
    """Yields what it changed, also in the folders of worktrees and submodules."""
    folder = git.folder
    inside, names = Untrusted(folder), names_in(folder)
    for name in {*names} & {*CONTROLS, *OPERATIONS, "modules", "worktrees"}:
        if os.path.islink(f"{folder}/{name}"):
            yield set_aside(f"{folder}/{name}")
    if os.path.lexists(f"{folder}/commondir") and not (
        is_worktree and inside.read("commondir") == b"../..\n"
    ):
        yield set_aside(f"{folder}/commondir")
    for name in names_in(f"{folder}/hooks"):
        if "." not in name and not is_lfs_hook(inside.read(f"hooks/{name}")):
            yield set_aside(f"{folder}/hooks/{name}")
    yield from _disarm_settings(git, "config", workspace)
    yield from _disarm_settings(git, "config.worktree", workspace)
    for name in (f"{each}/{file}" for each in OPERATIONS for file in names_in(f"{folder}/{each}")):
        data = inside.read(name) or b""
        if (part := harmless_part(name, data)) != data and not name.endswith(ENDING):
            set_aside(f"{folder}/{name}")
            if part is not None:
                inside.write(name, part)
            if data.strip():
                yield f"{folder}/{name}"
    with suppress(GitFailed):
        if "index" in names and any(map(ESCAPING.search, git.entries(f"{folder}/index"))):
            yield set_aside(f"{folder}/index")
    for kind in ("worktrees", "modules"):
        for inner in _units_in(f"{folder}/{kind}"):
            yield from disarm(git._replace(folder=inner), workspace, is_worktree=kind != "modules")


def _units_in(folder: str) -> Iterator[str]:
    """A submodule's name can have slashes, and git completes a folder that is half there."""
    for path in (f"{folder}/{name}" for name in names_in(folder)):
        if os.path.islink(path):
            if not path.endswith(ENDING):
                set_aside(path)
        elif os.path.isdir(path):
            yield path
            if not os.path.isfile(f"{path}/HEAD"):
                yield from _units_in(path)


def _disarm_settings(git: Plumbing, name: str, workspace: str) -> Iterator[str]:
    path, inside = f"{git.folder}/{name}", Untrusted(git.folder)
    if not os.path.isfile(path):
        return
    try:
        if (text := inside.read(name)) is None:
            raise GitFailed("it cannot be read")
        settings = git.settings(text)
    except GitFailed:
        yield set_aside(path)
        return
    harmless = {
        key: values
        for key, values in settings.items()
        if is_harmless(key, values, is_new_repository=True)
        or (key == "core.worktree" and is_working_tree(git.folder, values, workspace))
    }
    if harmless != settings:
        yield set_aside(path)
        for key, values in harmless.items():
            for value in values:
                git._replace(folder=os.devnull).run("config", "-f", path, "--add", "--", key, value)
