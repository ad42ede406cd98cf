"""Taking from a stand-in to the real git folder only what is known to be safe. All blocks."""

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress

from oven.host import disk
from oven_app.features.sandbox.git.changes import Changes
from oven_app.features.sandbox.git.index import carry_index
from oven_app.features.sandbox.git.objects import carry_objects
from oven_app.features.sandbox.git.refs import carry_refs
from oven_app.project.plumbing import GitFailed
from oven_app.project.refs import DROPPED, OPERATIONS, keep_dropped, read_if_there, read_ref
from oven_app.safety.git_settings import is_harmless, is_lfs_hook
from oven_app.safety.paths import is_within

OWN_EXCLUDES = b"\n# Hidden by oven:\n"
# git reads these as text or as names of commits.
_DATA = re.compile(
    r"(ORIG|FETCH|MERGE|REBASE|REVERT|CHERRY_PICK)_HEAD|MERGE_(MSG|MODE|RR|AUTOSTASH)|AUTO_MERGE"
    r"|SQUASH_MSG|COMMIT_EDITMSG|BISECT_(START|TERMS|LOG|EXPECTED_REV|ANCESTORS_OK|HEAD|NAMES)"
    r"|info/(exclude|sparse-checkout)|rr-cache/[0-9a-f]+/(pre|post|this)image(\.\d+)?|locked|gitdir"
    rf"|({'|'.join(OPERATIONS)})/(?!(strategy|gpg_sign_opt|apply-opt|head|commondir)$)[a-z\d_.-]+"
)
# Of the files that list steps or options, only these lines. Not `exec`, nor a merge strategy.
_STEP = (
    rb"(p|pick|r|reword|e|edit|s|squash|f|fixup|d|drop|l|label|t|reset|m|merge|revert|u|update-ref)"
    rb" [^\r]*|b|break|noop|#[^\r]*|"
)
_LINES = {
    "rebase-merge/git-rebase-todo": _STEP,
    "rebase-merge/git-rebase-todo.backup": _STEP,
    "rebase-merge/done": _STEP,
    "sequencer/todo": _STEP,
    "sequencer/opts": rb"\[options\]|\t(?!strategy|gpg)[a-z-]+ = \w+",
    "rebase-merge/refs-to-delete": rb"refs/rewritten/.*|",
    "rebase-merge/author-script": rb"GIT_AUTHOR_(NAME|EMAIL|DATE)='([^']|'\\[!']')*'|",
}
_SETTINGS = ("config", "config.worktree")
_OBEYED = re.compile(r"hooks/.*(?<!\.sample)(?<!/)|hooks|commondir|info/(attributes|grafts)")


def carry(changes: Changes, stored: Iterable[str], marked: list[bytes]) -> None:
    """In an order that leaves the repository whole at each moment."""
    for name in changes.files:
        if is_obeyed(name):
            if changes.occasion.is_final:
                _carry_settings(changes, name) if name in _SETTINGS else _carry_hook(changes, name)
            else:
                changes.outcome.deferred.add(changes.unit + name)
        elif re.fullmatch(r"sharedindex\.[0-9a-f]+", name) and changes.before(name) is None:
            _carry_data(changes, name)
    carry_objects(changes, stored)
    # A branch that was ahead of the index would have the user's next commit take it back.
    carry_index(changes, marked)
    carry_refs(changes)
    _carry_operations(changes)


def _carry_operations(changes: Changes) -> None:
    """So that the user can finish a merge or rebase that a command began."""
    for name in filter(_DATA.fullmatch, changes.files):
        _carry_data(changes, name)
    for name in OPERATIONS:
        if f"{name}/" in changes.files and not os.path.isdir(
            f"{changes.private.root}/{changes.unit}{name}"
        ):
            shutil.rmtree(changes.real(name), ignore_errors=True)


def _carry_data(changes: Changes, name: str) -> None:
    data, path, before = changes.files[name], changes.real(name), changes.before(name)
    if read_if_there(path) != before:
        return
    if name.lower().endswith("autostash") and before:  # the only name that those changes have
        keep_dropped(changes.git.folder, os.fsdecode(before).strip(), "was an autostash")
    if data is None:
        if name not in ("gitdir", "info/exclude"):
            with suppress(FileNotFoundError, IsADirectoryError):
                os.unlink(path)
            changes.mark_carried(name, None)
        return
    if name in _LINES:
        data = harmless_part(name, data, before or b"") or b""
        changes.keep(name)
    elif name == "info/exclude":
        data = re.sub(re.escape(OWN_EXCLUDES) + rb"(/.*\n)*?#\n", b"", data)
        if not data.startswith(before or b""):
            changes.refuse("the overwriting of .git/info/exclude")
            return
    disk.write(path, data)
    changes.mark_carried(name, data)


def harmless_part(name: str, data: bytes, users: bytes = b"") -> bytes | None:
    """Of a file of an operation that is under way. `users` has lines that may stay anyway."""
    if not (pattern := _LINES.get(name)):
        return data if _DATA.fullmatch(name) else None
    known = set(users.split(b"\n"))
    lines = data.split(b"\n")
    return b"\n".join(line for line in lines if line in known or re.fullmatch(pattern, line))


def _carry_hook(changes: Changes, name: str) -> None:
    data = changes.files[name]
    if name.startswith("hooks/") and is_lfs_hook(data) and not os.path.lexists(changes.real(name)):
        if not os.path.islink(changes.real("hooks")):
            disk.write(changes.real(name), data or b"")
            os.chmod(changes.real(name), 0o755)
    elif data != changes.before(name) and not (changes.is_new and name == "commondir"):
        changes.refuse(f"a change of .git/{changes.unit}{name}")


def _carry_settings(changes: Changes, name: str) -> None:
    git = changes.git._replace(folder=os.devnull)
    try:
        old, new = (
            git.settings(text or b"") for text in (changes.before(name), changes.after(name))
        )
    except GitFailed:
        old, new = {}, {}
    if "core.repositoryformatversion" in old.keys() - new.keys() or not (old or new):
        changes.refuse(f"the overwriting of .git/{name}")
        return
    for key in {**old, **new}:
        if (values := new.get(key, [])) == old.get(key):
            continue
        if not _may_set(changes, key, values, is_replaced=key in old):
            changes.refuse(f"the setting {key}")
            continue
        if key in old:
            git.accepts("config", "-f", changes.real(name), "--unset-all", "--", key)
        for value in values:
            git.run("config", "-f", changes.real(name), "--add", "--", key, value)


def _may_set(changes: Changes, key: str, values: list[str], *, is_replaced: bool) -> bool:
    if key == "core.worktree":
        is_submodule, workspace = "modules/" in changes.unit, changes.occasion.workspace
        return is_submodule and is_working_tree(changes.git.folder, values, workspace)
    if is_replaced and key.startswith("remote.") and key.endswith(".url"):
        return False  # the next push would go somewhere else
    return is_harmless(key, values, is_new_repository=changes.is_new)


def is_working_tree(folder: str, values: list[str], workspace: str) -> bool:
    """Whether git would check files out only where commands may write them anyway."""
    trees = (os.path.realpath(os.path.join(folder, value)) for value in values)
    return all(
        is_within(tree, workspace)
        and ".git" not in os.path.relpath(tree, workspace).lower().split("/")
        for tree in trees
    )


def make_unit(folder: str, *, is_worktree: bool) -> bytes:
    """The least that git takes for a git folder. Returns its HEAD."""
    os.makedirs(folder)
    if is_worktree:
        disk.write(f"{folder}/commondir", b"../..\n")
    else:
        for name in ("objects/info", "objects/pack", "refs/heads", "refs/tags"):
            os.makedirs(f"{folder}/{name}")
    disk.write(f"{folder}/HEAD", head := b"ref: refs/heads/unborn\n")
    return head


def remove_worktree(folder: str) -> None:
    common = os.path.dirname(os.path.dirname(folder))
    for name in ("HEAD", DROPPED):
        keep_dropped(common, read_ref(folder, name), f"was {name} of a worktree")
    shutil.rmtree(folder)


def is_obeyed(name: str) -> bool:
    return name in _SETTINGS or bool(_OBEYED.fullmatch(name))
