"""Hooks that a project keeps in its working tree, as in `.husky`. All blocks.

Switching branches and installing packages both write there, so commands get a stand-in. Of their
changes, only versions that the user had anyway are carried over.
"""

import hashlib
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from oven_app.features.sandbox.git.folders import Listing, Untrusted, list_folder
from oven_app.project.plumbing import GitFailed, Plumbing
from oven_app.project.repository import git_folders
from oven_app.safety.paths import parents

HOOK_FOLDERS = (".husky", ".githooks")
# A larger folder is more than hooks, and stays read-only.
_MAX_ENTRIES, _MAX_BYTES = 99, 2**20
_LINK, _PROGRAM, _PLAIN = b"120000", b"100755", b"100644"
_ADDED = re.compile(rb":\d+ (\d+) \w+ (\w+) \w+\0([^\0]*)")


class Version(NamedTuple):
    mode: bytes  # as git writes it; empty if the file is too large or not a regular one
    data: bytes


class History:
    """The commits that a repository had when this was made. Later ones may be a command's."""

    def __init__(self, top: str, search_path: str) -> None:
        self._top, self._git = top, Plumbing(git_folders(top)[0], search_path)
        self._tips = self._ask("rev-list", "--no-walk", "--all")
        self._versions: dict[str, set[tuple[bytes, ...]]] = {}

    def _ask(self, *arguments: str, given: bytes = b"") -> bytes:
        with suppress(GitFailed, OSError):
            return self._git.run(*arguments, given=given)
        return b""

    def holds(self, root: str, name: str, version: Version) -> bool:
        """Whether one of them has this version of a file in `root`, or of `root` itself."""
        if not self._tips:
            return False
        if root not in self._versions:
            options = "--raw -z -m --root --full-history --no-abbrev --no-renames --format="
            log = ["log", *options.split(), "--no-show-signature", "--stdin", "--"]
            listed = self._ask(*log, os.fsdecode(self._name_of(root)), given=self._tips)
            self._versions[root] = set(_ADDED.findall(listed))
        digest = hashlib.sha1 if self._tips.index(b"\n") == 40 else hashlib.sha256
        path = self._name_of(os.path.join(root, name))
        return any(
            (version.mode, digest(b"blob %d\0%s" % (len(data), data)).hexdigest().encode(), path)
            in self._versions[root]
            for data in (version.data, version.data.replace(b"\r\n", b"\n"))
        )

    def holds_all(self, root: str) -> bool:
        """Of a file or folder in the working tree."""
        if not root.startswith(f"{self._top}/") or os.path.realpath(root) != root:
            return False
        if not os.path.isdir(root):
            return self.holds(root, "", _version(*os.path.split(root)))
        found = _versions(root, list_folder(root, is_real=False))
        return all(self.holds(root, name, version) for name, version in found.items())

    def is_in_head(self, path: str) -> bool:
        return self._git.accepts("cat-file", "-e", f"HEAD:{os.fsdecode(self._name_of(path))}")

    def _name_of(self, path: str) -> bytes:
        return os.fsencode(os.path.relpath(path, self._top))


class HookFolder:
    def __init__(self, real: str, history: History, state: str) -> None:
        self.real, self._history = real, history
        folder = tempfile.mkdtemp(dir=state)
        self.private, self.original = tempfile.mkdtemp(dir=folder), f"{folder}/original"
        self._real_listing = self._own_listing = Listing({}, {}, [])
        self._base: dict[str, Version] = {}  # the real files when they were last copied
        self._users: set[tuple[str, Version]] = set()  # so that a stashed edit can come back

    def bring_in(self) -> bool:
        """False if it cannot stand in."""
        if not self._real_listing.is_current():
            listing = list_folder(self.real, is_real=False)
            if len(listing.entries) > _MAX_ENTRIES:
                return False
            found = _versions(self.real, listing)
            if not all(version.mode for version in found.values()):
                return False
            for name in _differing(self._base, found):
                _put(self.private, name, found.get(name))
            self._real_listing, self._base = listing, found
            self._users |= found.items()
        return True

    def carry_over(self) -> Iterator[str]:
        """Yields each file whose change it undid."""
        if self._own_listing.is_current() or not self.bring_in():
            return
        self._own_listing = list_folder(self.private, is_real=False)
        own = _versions(self.private, self._own_listing)
        for name in _differing(self._base, own):
            if self._is_the_users(name, own.get(name)):
                _put(self.real, name, own.get(name))
            else:
                _put(self.private, name, self._base.get(name))
                yield f"{self.real}/{name}"

    def _is_the_users(self, name: str, version: Version | None) -> bool:
        history = self._history
        if version:
            return (name, version) in self._users or history.holds(self.real, name, version)
        is_on_another_branch = history.holds(self.real, name, self._base[name])
        return is_on_another_branch and not history.is_in_head(f"{self.real}/{name}")


def _differing(old: dict[str, Version], new: dict[str, Version]) -> list[str]:
    return sorted({name for name, _ in old.items() ^ new.items()})


def _versions(root: str, listing: Listing) -> dict[str, Version]:
    return {name: _version(root, name) for name in listing.entries if not name.endswith("/")}


def _version(root: str, name: str) -> Version:
    with suppress(OSError):
        if os.path.islink(path := f"{root}/{name}"):
            return Version(_LINK, os.fsencode(os.readlink(path)))
        with Untrusted(root).open(name) as file:
            if (info := os.fstat(file.fileno())).st_size <= _MAX_BYTES:
                return Version(_PROGRAM if info.st_mode & 0o100 else _PLAIN, file.read())
    return Version(b"", b"")


def _put(root: str, name: str, version: Version | None) -> None:
    folder, above = Untrusted(root), list(filter(None, parents(name)))
    if not version:
        folder.remove(name)
        for path in above:
            folder.remove_if_empty(path)
        return
    for path in reversed(above):
        folder.make_folder(path)
    if version.mode == _LINK:
        folder.link(name, os.fsdecode(version.data))
    else:
        folder.write(name, version.data, mode=0o777 if version.mode == _PROGRAM else 0o666)
