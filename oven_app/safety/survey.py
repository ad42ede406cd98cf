"""Finding the files of a local folder that need guarding, quickly enough for every command."""

import os
import threading
import time
from collections import deque
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from oven.lazy import lazy
from oven_app.project.generated import GENERATED
from oven_app.safety.files import FileRules
from oven_app.safety.paths import CONTROL_NAMES, MAY_NEED_GUARD, is_within, read_key_head

if TYPE_CHECKING:
    from oven_app.safety import inotify
else:
    inotify = lazy("oven_app.safety.inotify")

MAX_FOLDERS = 100_000
# Up to this many folders and files, looking costs less than setting up watches.
_FEW_FOLDERS, _FEW_FILES = 50, 1_000
# A folder that changed this recently could change again and keep its time stamp.
_SETTLED_NS = 2_000_000_000


class Findings(NamedTuple):
    secret: list[str]
    unreadable: list[str]  # by a deny or ask rule
    unwritable: list[str]
    control: list[str]
    heads: list[str]  # files named HEAD, whose folder git may take for a repository


class _Listing(NamedTuple):
    changed_ns: int
    watch: int | None
    size: int
    folders: dict[str, int]  # each with its inode, which tells a folder from its replacement


class Survey:
    """Lists a folder again only when it has changed. Blocks.

    With a `root`, it covers that folder apart from the workspace.
    """

    def __init__(self, root: str = "") -> None:
        self._root, self._lock = root, threading.Lock()
        self._rules: FileRules | None = None
        self._start_over()

    def _start_over(self) -> None:
        self.is_complete = True
        self._watcher: inotify.Watcher | None = None
        self._tried_watching, self._size = False, 0
        self._listings: dict[str, _Listing] = {}
        self._polled: set[str] = set()
        self._found: dict[str, Findings] = {}

    def run(self, rules: FileRules) -> Findings:
        """Nearest folders first, so that the limit cuts off only the deepest."""
        with self._lock:
            if rules != self._rules:
                self._rules = rules
                self._start_over()
            waiting = deque(sorted(self._changed(rules)))
            while waiting:
                waiting += self._update(waiting.popleft(), rules)
                is_large = len(self._listings) > _FEW_FOLDERS or self._size > _FEW_FILES
                if is_large and not self._tried_watching:
                    self._tried_watching = True
                    with suppress(OSError):
                        self._watcher = inotify.Watcher()
                        waiting += sorted(self._polled.difference(waiting))
            total = Findings([], [], [], [], [])
            for folder in sorted(self._found):
                for paths, found in zip(total, self._found[folder], strict=True):
                    paths += found
            return total

    def _changed(self, rules: FileRules) -> set[str]:
        root = self._root or rules.workspace
        changed = {folder for folder in self._polled if self._looks_changed(folder)}
        if self._watcher:
            is_restricted = rules.restricts or rules.holds_home
            try:
                for folder, file in self._watcher.changes():
                    if is_restricted or file in ("", "HEAD") or MAY_NEED_GUARD.fullmatch(file):
                        changed.add(folder)
            except inotify.Overflow:
                self._start_over()
                changed = set()
        if root not in self._listings:
            self._listings[root] = _Listing(-1, None, 0, {})
            changed.add(root)
        return changed

    def _looks_changed(self, folder: str) -> bool:
        try:
            return os.stat(folder).st_ctime_ns != self._listings[folder].changed_ns
        except OSError:
            return True

    def _update(self, folder: str, rules: FileRules) -> list[str]:
        """Lists a folder. Returns the folders in it that are new."""
        if not (old := self._listings.get(folder)):
            return []
        try:
            info = os.stat(folder)
            watch = self._watcher.watch(folder, info.st_dev) if self._watcher else None
            is_settled = time.time_ns() - info.st_ctime_ns > _SETTLED_NS
            size, folders, findings = _list(folder, rules)
            new = _Listing(info.st_ctime_ns if is_settled else -1, watch, size, folders)
        except OSError:
            new, findings = _Listing(-1, None, 0, {}), Findings([], [], [], [], [])
        self._listings[folder], self._size = new, self._size + new.size - old.size
        (self._polled.add if new.watch is None else self._polled.discard)(folder)
        self._found.pop(folder, None)
        if any(findings):
            self._found[folder] = findings
        for path, _ in old.folders.items() - new.folders.items():
            self._drop(path)
        unknown = [path for path in new.folders if path not in self._listings]
        room = max(MAX_FOLDERS - len(self._listings), 0)
        self.is_complete &= len(unknown) <= room
        self._listings.update(dict.fromkeys(unknown[:room], _Listing(-1, None, 0, {})))
        return unknown[:room]

    def _drop(self, top: str) -> None:
        waiting = [top]
        while waiting:
            if listing := self._listings.pop(folder := waiting.pop(), None):
                waiting += listing.folders
                self._size -= listing.size
                self._polled.discard(folder)
                self._found.pop(folder, None)
                if self._watcher and listing.watch is not None:
                    self._watcher.forget(listing.watch, folder)


def _list(folder: str, rules: FileRules) -> tuple[int, dict[str, int], Findings]:
    folders, findings, is_restricted = {}, Findings([], [], [], [], []), rules.restricts
    may_be_credentials = folder.startswith(f"{rules.user_home}/.")
    with os.scandir(folder) as listing:
        entries = list(listing)
    for entry in entries:
        path, name = entry.path, entry.name
        if is_restricted and rules.restriction([path], writing=True):
            if rules.restriction([path], writing=False):
                findings.unreadable.append(path)
                continue
            findings.unwritable.append(path)
        is_notable = may_be_credentials or MAY_NEED_GUARD.fullmatch(name)
        if is_notable and name.lower() in CONTROL_NAMES:
            findings.control.append(path)
            if name in (".claude", ".codex") and entry.is_dir(follow_symlinks=False):
                folders[path] = entry.inode()  # whole checkouts lie in them, with their secrets
        elif entry.is_dir(follow_symlinks=False):
            is_apart = path == rules.workspace or is_within(path, rules.oven_home)
            if name not in GENERATED and not is_apart:
                folders[path] = entry.inode()
        elif name == "HEAD":
            findings.heads.append(path)
        elif is_notable and rules.is_secret(path, read_key_head(path)) and entry.is_file():
            findings.secret.append(path)
    return len(entries), folders, findings
