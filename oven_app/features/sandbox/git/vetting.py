"""Telling the repositories that were there from those that commands have made. All blocks."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from oven_app.features.sandbox.git.disarming import CONTROLS, cut_links, disarm, names_in, set_aside
from oven_app.features.sandbox.git.folders import Untrusted
from oven_app.project.plumbing import Plumbing
from oven_app.project.refs import stamp_of
from oven_app.project.repository import linked_folders
from oven_app.safety.paths import is_within

Identity = tuple[int, int]


def identity_of(path: str) -> Identity | None:
    """It stays the same when a folder is moved."""
    try:
        info = os.lstat(path)
    except OSError:
        return None
    return info.st_dev, info.st_ino


class Vetted:
    """What was there before the running commands began, or has been disarmed since."""

    def __init__(self, workspace: str, may_change: Callable[[str], bool], search_path: str) -> None:
        self._may_change = may_change
        self._workspace, self._search_path = workspace, search_path
        self._folders: set[Identity | None] = set()
        self._bare: dict[Identity | None, object] = {}
        self._obeyed: dict[str, Identity | None] = {}  # the folder that each is in, if it exists

    def trust(self, gits: Iterable[str], heads: Iterable[str], obeyed: Iterable[str]) -> None:
        folders = (each for git in gits for each in linked_folders(git) or _with_target(git))
        self._folders = set(map(identity_of, folders)) - {None}
        self._bare = {identity_of(folder): _controls(folder) for folder in _bare_folders(heads)}
        self._obeyed = {path: _place_of(path) for path in obeyed}

    def knows(self, folder: str) -> bool:
        return identity_of(folder) in self._folders

    def vet_git(
        self, git: str, units: Collection[str], originals: Mapping[str, str]
    ) -> Iterator[str]:
        """Each of these yields what it had to disarm. `units` are behind stand-ins."""
        folder = (linked_folders(git) or [git])[0]
        if not os.path.lexists(git) or self.knows(folder) or folder in units:
            return
        root = re.sub(r"(/\.git)/(modules|worktrees)/.*", r"\1", folder)
        is_usable = os.path.isdir(folder) and not os.path.islink(git)
        is_usable &= self._may_change(os.path.dirname(root))
        if not is_usable or "/.git/" in root or any(is_within(folder, unit) for unit in units):
            yield set_aside(git)
        else:
            yield from self._disarm(root, originals)
            yield from self._disarm(folder, originals)

    def vet_bare(self, head: str) -> Iterator[str]:
        for folder in _bare_folders([head]):
            if self._bare.get(identity_of(folder)) != _controls(folder):
                yield from disarm(Plumbing(folder, self._search_path), self._workspace)
                self._bare[identity_of(folder)] = _controls(folder)

    def vet_written(
        self, git: str, units: Collection[str], originals: Mapping[str, str]
    ) -> Iterator[str]:
        """A command has written in the real folder, so it makes no odds whether it is known."""
        if os.path.isdir(git) and not os.path.islink(git):
            self._folders.discard(identity_of(git))
            yield from self._disarm(git, originals)
        elif os.path.islink(git) or any(map(os.path.isdir, linked_folders(git))):
            yield from self.vet_git(git, units, originals)

    def vet_obeyed(self, is_the_users: Callable[[str], bool]) -> Iterator[str]:
        for path, place in self._obeyed.items():
            if _place_of(path) in (place, None):
                continue
            if is_the_users(path):  # as when another branch has hooks
                self._obeyed[path] = _place_of(path)
            else:
                yield set_aside(_first_link(path))

    def _disarm(self, folder: str, originals: Mapping[str, str]) -> Iterator[str]:
        if not self.knows(folder):
            yield from cut_links(folder, originals)
            is_worktree = re.search(r"/\.git/(.+/)?worktrees/[^/]+$", folder) is not None
            git = Plumbing(folder, self._search_path)
            yield from disarm(git, self._workspace, is_worktree=is_worktree)
            self._folders.add(identity_of(folder))


def _with_target(git: str) -> list[str]:
    return [git, os.path.realpath(git)] if os.path.islink(git) else [git]


def _place_of(path: str) -> Identity | None:
    return identity_of(os.path.dirname(path)) if os.path.lexists(path) else None


def _first_link(path: str) -> str:
    """Nothing is renamed on the far side of a link."""
    above = os.path.dirname(path)
    return path if os.path.realpath(above) == above else _first_link(above)


def _bare_folders(heads: Iterable[str]) -> Iterator[str]:
    """Ordinary files can pass for a repository, whose settings git obeys when it runs there."""
    for head in heads:
        folder = os.path.dirname(head)
        has_store = all(os.path.exists(f"{folder}/{name}") for name in ("objects", "refs"))
        if has_store or os.path.exists(f"{folder}/commondir"):
            text = Untrusted(folder).read("HEAD")
            if text is None or re.match(rb"ref:\s*refs/|[0-9a-fA-F]{40}", text):
                yield folder


def _controls(folder: str) -> object:
    hooks = (f"hooks/{name}" for name in names_in(f"{folder}/hooks"))
    return [stamp_of(f"{folder}/{name}") for name in (*CONTROLS, *hooks)]
