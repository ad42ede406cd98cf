"""Saving the refs and commits that a killed oven had not carried over yet. All blocks.

The user may have gone on since, so no branch or tag is moved. A new ref gets its own name if that
is free, and a stash entry goes back on the stash. The rest gets a name under `rescued/`.
"""

import glob
import json
import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress

from oven import OvenError
from oven.host import disk
from oven_app.features.sandbox.git.changes import Changes, Occasion, Outcome
from oven_app.features.sandbox.git.folders import WORKTREE, Untrusted, list_folder, unit_of
from oven_app.features.sandbox.git.objects import carry_objects
from oven_app.features.sandbox.git.refs import PASSING, REF_NAME, is_whole
from oven_app.project.plumbing import Plumbing
from oven_app.project.refs import (
    OBJECT_ID,
    STASH,
    git_locks,
    parse_packed,
    read_if_there,
    read_ref,
)

_RECORD = "stand-in.json"
_GIVEN = "given-refs.json"
_REF = re.compile(rf"(worktrees/[^/]+/)?HEAD|{REF_NAME}")
_STASH_LOG = f"logs/{STASH}"
# A fetch brings the remote branches again, and no command may replace an object.
_NOT_SAVED = (STASH, "refs/remotes/", "refs/replace/", *PASSING)

Texts = Mapping[str, str]  # the files that hold refs, by path


class Record:
    """What a rescue needs to know. It is beside the stand-in, where no command can reach it."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._written: dict[str, object] = {}

    def update(self, git: Plumbing, private: str, base: Mapping[str, bytes]) -> None:
        """Only `base` tells a ref that a command made from one that the user has deleted since."""
        given = {path: os.fsdecode(data) for path, data in base.items() if _may_hold_refs(path)}
        for name, value in {_GIVEN: given, _RECORD: [*git, private]}.items():
            if self._written.get(name) != value:
                disk.write(f"{self._folder}/{name}", json.dumps(value).encode())
                self._written[name] = value


def _may_hold_refs(path: str) -> bool:
    if "logs/refs/heads/" in path or "refs/remotes/" in path or path.endswith(("/", ".lock")):
        return False
    return "refs/" in path or path.endswith(("HEAD", "packed-refs"))


def rescue(state: str) -> None:
    for record in glob.glob(f"{glob.escape(state)}/*/{_RECORD}"):
        with suppress(OSError, OvenError, ValueError):  # such as a repository that is gone
            folder, search_path, private = json.loads(disk.read(record, 0, -1))
            given = json.loads(read_if_there(f"{os.path.dirname(record)}/{_GIVEN}") or b"{}")
            _rescue(Plumbing(folder, search_path), Untrusted(private), given)


def _rescue(git: Plumbing, private: Untrusted, given: Texts) -> None:
    disk.remove_drafts_beside(f"{folder}/" for folder, _, _ in os.walk(git.folder))
    paths = list_folder(private.root, is_real=False).entries
    found = {path: os.fsdecode(private.read(path) or b"") for path in filter(_may_hold_refs, paths)}
    units = list_folder(git.folder, is_real=True).units
    checked_out = {read_ref(f"{git.folder}/{unit}", "HEAD").removeprefix("ref: ") for unit in units}
    stores = [unit for unit in units if not WORKTREE.fullmatch(unit)]
    for store in stores:
        names = {p: p.removeprefix(store) for p in {*paths, *given} if unit_of(p, stores) == store}
        old, new = ({names[p]: t for p, t in each.items() if p in names} for each in (given, found))
        own = git._replace(folder=f"{git.folder}/{store}".rstrip("/"))
        changes = Changes(store, own, private, {}, {}, Occasion("", {}), Outcome())
        carry_objects(changes, names.values())
        _save_refs(changes, _refs_in(old), _refs_in(new), checked_out)
        known = _stashes_in(old.get(_STASH_LOG, ""))
        for commit, message in _stashes_in(new.get(_STASH_LOG, "")).items():
            if commit not in known and is_whole(changes, {commit}):
                _stash(own, commit, message)


def _refs_in(texts: Texts) -> dict[str, str]:
    refs = parse_packed(os.fsencode(texts.get("packed-refs", "")))
    refs |= {name: text.strip() for name, text in texts.items()}
    return {name: value for name, value in refs.items() if _REF.fullmatch(name)}


def _save_refs(changes: Changes, old: Texts, new: Texts, checked_out: Collection[str]) -> None:
    git = changes.git
    lost = {
        name: value
        for name, value in new.items()
        if value != old.get(name) and re.fullmatch(OBJECT_ID, value)
        if not name.startswith(_NOT_SAVED)
    }
    all_are_whole = is_whole(changes, set(lost.values()))
    # Branches come first, as a commit that is on one needs no other.
    for name in sorted(lost, key=lambda name: (not name.startswith("refs/heads/"), name)):
        value, was = lost[name], old.get(name, "")
        if not (all_are_whole or is_whole(changes, {value})):
            continue
        if name in checked_out or not _put_in_place(git, name, value, was):
            _put_aside(git, name, value)


def _put_in_place(git: Plumbing, name: str, value: str, was: str) -> bool:
    """Of the refs that were there, only those like notes move, and only forward."""
    if not name.startswith("refs/"):
        return False
    if was and (
        name.startswith(("refs/heads/", "refs/tags/"))
        or not git.accepts("merge-base", "--is-ancestor", "--end-of-options", was, value)
    ):
        return False
    return git.accepts("update-ref", "--no-deref", "-m", "rescued", name, value, was)


def _put_aside(git: Plumbing, name: str, value: str) -> None:
    if read_ref(git.folder, name) == value:
        return
    found = re.fullmatch(r"refs/([^/]+)/(.+)", name)
    kind, rest = found.groups() if found else ("heads", os.path.basename(name))
    holders = ["--branches", "--remotes"] if found else ["--all"]
    if kind != "heads" or git.run("rev-list", "-1", value, "--not", *holders):
        git.accepts("update-ref", f"refs/{kind}/rescued/{rest}-{value[:8]}", value, "")


def _stashes_in(log: str) -> dict[str, str]:
    """The message of each commit, the oldest first."""
    return dict(re.findall(rf"(?m)^\w+ ({OBJECT_ID}) .*?\t([^\0\n]+)$", log))


def _stash(git: Plumbing, commit: str, message: str) -> None:
    logged = list(_stashes_in(os.fsdecode(read_if_there(f"{git.folder}/{_STASH_LOG}") or b"")))
    if commit not in logged:
        git.run("update-ref", "--create-reflog", "-m", message, STASH, commit)
    elif commit == logged[-1] != read_ref(git.folder, STASH):  # the log is written first
        with git_locks(git.folder) as lock, lock(STASH):
            disk.write(f"{git.folder}/{STASH}", f"{commit}\n".encode())
