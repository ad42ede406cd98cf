"""What each step changed in the workspace's repository. Everything here blocks.

A state is a mapping from names to bytes: refs, the files of an operation that is under way, and
entries of the index. What does not exist is empty.
"""

import os
import shutil
import tempfile
from collections import Counter
from typing import IO, NamedTuple

from oven_app.extensions.services import Write
from oven_app.project import refs
from oven_app.project.plumbing import Entries, GitFailed, Plumbing, differences
from oven_app.project.refs import OPERATIONS, STASH, Stamp, read_if_there, stamp_of
from oven_app.project.repository import git_folders, repository_around

POSITION = "@"  # where HEAD was, in words; noted even for a step that did not move it
NOT_OURS = "?"  # somebody else may have had a part in the step's changes
ENTRY = "index:"  # before a path
STASH_LOG = f"logs/{STASH}"
REF_FOLDERS = {"branches": "refs/heads/", "tags": "refs/tags/", "notes": "refs/notes/"}
_MARKS = (
    *("MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "MERGE_AUTOSTASH", "SQUASH_MSG", "AUTO_MERGE"),
    *("CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD"),
)


class GitChange(NamedTuple):
    name: str
    before: bytes
    after: bytes


def is_ref(name: str) -> bool:
    return name == "HEAD" or name.startswith("refs/")


class Repository:
    def __init__(self, top: str, search_path: str) -> None:
        self.folders = git_folders(top)
        self.git = Plumbing(self.folders[0], search_path)
        self.index = f"{self.folders[0]}/index"
        self._stamps: dict[str, Stamp | None] = {}
        self._state: dict[str, bytes] = {}

    def folder_of(self, name: str) -> str:
        """Worktrees share refs, but each has its own HEAD."""
        return self.folders[-1 if name.startswith(("refs/", "logs/refs/")) else 0]

    def path_of(self, name: str) -> str:
        return f"{self.folder_of(name)}/{name}"

    def state(self) -> dict[str, bytes]:
        """Without the index. It is read again only when a folder shows a change."""
        if self._stamps and all(stamp_of(path) == s for path, s in self._stamps.items()):
            return self._state
        own, common = self.folders[0], self.folders[-1]
        watched = (own, common, f"{common}/refs", self.path_of(STASH_LOG), f"{own}/HEAD")
        stamps, names = {p: stamp_of(p) for p in watched}, ["HEAD", STASH, STASH_LOG, *_MARKS]
        for top in (*map(os.path.dirname, REF_FOLDERS.values()), *OPERATIONS):
            for folder, _, files in os.walk(self.path_of(top)):
                stamps[folder], inside = stamp_of(folder), top + folder[len(self.path_of(top)) :]
                names += (f"{inside}/{file}" for file in files if not file.endswith(".lock"))
        state = {
            name: value.encode()
            for name, value in refs.packed_refs(common).items()
            if name.startswith((*REF_FOLDERS.values(), STASH))
        }
        for name in names:
            if (data := read_if_there(self.path_of(name))) is not None:
                state[name] = data.strip() if is_ref(name) else data or b"\n"
        state[POSITION] = _position(state)
        self._stamps, self._state = stamps, state
        return state

    def entries_in(self, index: IO[bytes] | None) -> Entries:
        if index is None:
            return {}
        with tempfile.NamedTemporaryFile(prefix="oven-git-") as copy:
            shutil.copyfileobj(index, copy)
            copy.flush()
            return self.git.entries(copy.name)


def _position(state: dict[str, bytes]) -> bytes:
    head = state.get("HEAD", b"")
    if not head.startswith(b"ref: "):
        return b"a detached HEAD at " + head[:10]
    commit = state.get(os.fsdecode(ref := head.removeprefix(b"ref: ")), b"")
    return b"%s at %s" % (ref.removeprefix(b"refs/heads/"), commit[:10] or b"no commit")


def repository_of(workspace: str, search_path: str) -> Repository | None:
    top = repository_around(workspace)
    found = Repository(top, search_path) if top else None
    return found if found and not os.path.exists(f"{found.folders[-1]}/reftable") else None


class Watch:
    """From the start of one step. `commits` is how many its text makes; None if it has no git."""

    def __init__(self, repository: Repository, commits: int | None, *, is_announced: bool) -> None:
        self._repository, self._commits, self._is_announced = repository, commits, is_announced
        self._before, self._locked = repository.state(), Counter[str]()
        self._log = repository.path_of("logs/HEAD")
        self._log_size = os.path.getsize(self._log) if os.path.exists(self._log) else 0
        self._index_stamp, self._index = stamp_of(repository.index), None
        if self._index_stamp:
            # git replaces the file, so holding it open keeps this version at no cost.
            self._index = open(repository.index, "rb")  # noqa: SIM115

    def see(self, write: Write) -> None:
        """git locks whatever it changes, which tells the command's changes from the user's."""
        if write.kind == "open" and write.path.endswith(".lock"):
            self._locked[write.path.removesuffix(".lock")] += 1

    def close(self) -> None:
        if self._index:
            self._index.close()

    def changes(self) -> list[GitChange]:
        repository, before, after = self._repository, self._before, self._repository.state()
        names = {name for name, _ in before.items() ^ after.items()} if before is not after else ()
        found = [GitChange(n, before.get(n, b""), after.get(n, b"")) for n in sorted(names)]
        found = [each for each in found if each.name != POSITION and self._may_be_ours(each.name)]
        if stamp_of(repository.index) != self._index_stamp and self._may_be_ours("index"):
            try:
                found += self._staged()
            except GitFailed:
                found.append(GitChange(NOT_OURS, b"", b""))
        if found and self._others_took_part():
            found.append(GitChange(NOT_OURS, b"", b""))
        return found and [GitChange(POSITION, before[POSITION], after[POSITION]), *found]

    def _staged(self) -> list[GitChange]:
        old = self._repository.entries_in(self._index)
        new = differences(old, self._repository.git.entries(self._repository.index))
        return [GitChange(ENTRY + os.fsdecode(p), old.get(p, b""), e) for p, e in new.items()]

    def _may_be_ours(self, name: str) -> bool:
        if not self._is_announced:
            return self._commits is not None or name != "index"
        name = name.removeprefix("logs/")
        return self._repository.path_of(name if is_ref(name) else "index") in self._locked

    def _others_took_part(self) -> bool:
        """Whether HEAD's log has more new commits than the command can have made."""
        added = b""
        if os.path.exists(self._log):
            with open(self._log, "rb") as log:
                log.seek(self._log_size)
                added = log.read()
        made = added.count(b"\tcommit")
        if self._is_announced:
            moves = made + added.count(b"\tcheckout: ") + added.count(b"\treset: ")
            return bool(made) and moves > self._locked[self._repository.path_of("HEAD")]
        return self._commits is None or made > self._commits
