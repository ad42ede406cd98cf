"""Taking back what steps changed in the repository. Everything here blocks."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from oven.host import disk
from oven_app.features.undo.git_state import (
    ENTRY,
    NOT_OURS,
    POSITION,
    REF_FOLDERS,
    STASH_LOG,
    GitChange,
    Repository,
    is_ref,
)
from oven_app.project import refs
from oven_app.project.refs import OBJECT_ID, OPERATIONS, STASH

_OWN_LOG_LINES = rb"(?m)^\w+ \w+ oven <oven@localhost> [^\t]*\toven\n"
_AUTHOR = {"GIT_COMMITTER_NAME": "oven", "GIT_COMMITTER_EMAIL": "oven@localhost"}


class GitPlan(NamedTuple):
    changes: Sequence[GitChange] = ()  # from how things are to how they will be
    notes: Sequence[str] = ()


def plan_git(repository: Repository | None, made: list[GitChange], *, is_preview: bool) -> GitPlan:
    """Refs go back all together or not at all, and never from under a later commit."""
    if not (made and repository):
        return GitPlan()
    net, disturbed = _net(made)
    now = dict(repository.state())
    if any(name.startswith(ENTRY) for name in net):
        entries = repository.git.entries(repository.index)
        now |= {ENTRY + os.fsdecode(path): lines for path, lines in entries.items()}
    # One that is already back was left so by an undo that was cut short.
    # Such an undo may also have moved the stash, which git logs, and not yet replaced that log.
    settled = now | {STASH_LOG: re.sub(_OWN_LOG_LINES, b"", now.get(STASH_LOG, b""))}
    disturbed |= {name for name, each in net.items() if settled.get(name, b"") not in each[1:]}
    here, there = os.fsdecode(now[POSITION]), os.fsdecode(net[POSITION].before)
    changes = [
        GitChange(name, now.get(name, b""), each.before)
        for name, each in net.items()
        if name not in disturbed and now.get(name, b"") != each.before
    ]
    if NOT_OURS in net:
        return _left(here, there, "these steps may not be all that changed it meanwhile")
    if any(not name.startswith(ENTRY) for name in disturbed):
        return _left(here, there, "it has changed since")
    if _lacks_objects(repository, changes):
        return _left(here, there, "it no longer has what those steps replaced")
    if not changes:
        return GitPlan()
    verb = "Takes" if is_preview else "Took"
    where = f"from {here} to {there}" if here != there else f"on {here}"
    return GitPlan(
        [*changes, *_unmoved(now, changes)], [f"{verb} git back {where}{_with(changes)}."]
    )


def _net(made: list[GitChange]) -> tuple[dict[str, GitChange], set[str]]:
    """One change for each name, and the names that somebody changed between two steps."""
    net: dict[str, GitChange] = {}
    last: dict[str, GitChange] = {}
    disturbed = set()
    for change in made:
        earlier = last.get(change.name, change)  # an undo that was repeated has some twice
        if earlier != change and earlier.after != change.before:
            disturbed.add(change.name)
        last[change.name] = change
        net[change.name] = net.get(change.name, change)._replace(after=change.after)
    return net, disturbed


def _unmoved(now: dict[str, bytes], changes: list[GitChange]) -> list[GitChange]:
    has_moved = any(change.name == POSITION for change in changes)
    return [] if has_moved else [GitChange(POSITION, now[POSITION], now[POSITION])]


def _left(here: str, there: str, why: str) -> GitPlan:
    note = f"git is left as it is, on {here}, because {why}."
    if here != there:
        note += f" Before these steps it was on {there}; restored files show as changes."
    return GitPlan(notes=[note])


def _with(changes: list[GitChange]) -> str:
    kinds = {"index": ENTRY, **REF_FOLDERS, "stash": STASH}
    found = [
        kind for kind, start in kinds.items() if any(c.name.startswith(start) for c in changes)
    ]
    return f" ({', '.join(found)})" if found else ""


def _lacks_objects(repository: Repository, changes: list[GitChange]) -> bool:
    wanted = [change.after for change in changes if is_ref(change.name)]
    ids = [value for value in wanted if re.fullmatch(OBJECT_ID.encode(), value)]
    if _lacks_any(repository, ids):
        return True
    files = b"\0".join(change.after for change in changes if change.name.startswith(ENTRY))
    if not (blobs := re.findall(rb"(?:^|\0)1[02]\d{4} (\w+)", files)):
        return False
    # In a partial clone, files that are not checked out are missing, and git fetches them.
    is_partial = repository.git.accepts("config", "--get-regexp", r"^remote\..*\.promisor$")
    return not is_partial and _lacks_any(repository, blobs)


def _lacks_any(repository: Repository, ids: list[bytes]) -> bool:
    if not ids:
        return False
    return b" missing" in repository.git.run("cat-file", "--batch-check", given=b"\n".join(ids))


def carry_out_git(repository: Repository, changes: Sequence[GitChange]) -> None:
    named = [change for change in changes if not change.name.startswith((ENTRY, POSITION))]
    for change in refs.in_safe_order((c.name, c.after, c) for c in named if is_ref(c.name)):
        _move(repository, change)
    for name, _, data in (change for change in named if not is_ref(change.name)):
        if data:
            disk.write(repository.path_of(name), data)
        else:
            with suppress(FileNotFoundError):
                os.unlink(repository.path_of(name))
    for name in OPERATIONS:
        with suppress(OSError):
            os.rmdir(repository.path_of(name))
    if entries := [change for change in changes if change.name.startswith(ENTRY)]:
        _stage(repository, entries)


def _move(repository: Repository, change: GitChange) -> None:
    name, old, new = change.name, os.fsdecode(change.before), os.fsdecode(change.after)
    git, expected = repository.git, [] if old.startswith("ref: ") else [old]
    refs.keep_dropped(repository.folders[-1], old, f"was {name} before an undo or redo")
    if new.startswith("ref: "):
        git.run("symbolic-ref", "-m", "oven", name, new.removeprefix("ref: "), env=_AUTHOR)
    elif new:
        git.run("update-ref", "-m", "oven", "--no-deref", name, new, *expected, env=_AUTHOR)
    else:
        git.run("update-ref", "-m", "oven", "--no-deref", "-d", name, *expected, env=_AUTHOR)


def _stage(repository: Repository, changes: list[GitChange]) -> None:
    git, index = repository.git, repository.index
    wanted = {os.fsencode(name.removeprefix(ENTRY)): after for name, _, after in changes}
    tagged = git.on_index(index, "ls-files", "-tz").split(b"\0")
    sparse = [line[2:] for line in tagged if line[:1] == b"S" and wanted.get(line[2:])]
    git.set_entries(index, wanted, git.entries(index))
    if sparse:
        git.on_index(index, "update-index", "--skip-worktree", "-z", "--stdin", given=sparse)
