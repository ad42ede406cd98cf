"""Carrying over refs and their logs, so that no commit is lost.

A log only grows. A branch moves only to whole history, with a line in its log. A branch, tag or
stash entry goes only if the command says so, and is then noted in the log of `DROPPED_HEAD`.
"""

import os
import re
from typing import NamedTuple

from oven.host import disk
from oven_app.features.sandbox.git.changes import Changes
from oven_app.project import refs
from oven_app.project.refs import OBJECT_ID, STASH
from oven_app.safety.git_commands import RENAMED

REF_NAME = r"refs(/(?!\.)((?!\.\.|@\{)[^\x00-\x20\x7f~^:?*\[\\/])+(?<!\.lock))+(?<!\.)"
_VALUE = re.compile(rf"{OBJECT_ID}|ref: {REF_NAME}")
_LOG_LINE = re.compile(rf"{OBJECT_ID} {OBJECT_ID} [^\0\n]*> \d+ [+-]\d{{4}}[^\0\n]*\n".encode())
# git's notes on an operation that is under way.
PASSING = ("refs/bisect/", "refs/rewritten/", "refs/worktree/")


class _Update(NamedTuple):
    name: str
    old: str
    new: str
    lines: list[bytes]  # added to its log

    @property
    def commits(self) -> set[str]:
        named = (self.new, *map(refs.logged_id, self.lines))
        return {each for each in named if re.fullmatch(OBJECT_ID, each) and each.strip("0")}


def is_about_refs(name: str) -> bool:
    return name in ("HEAD", "packed-refs") or name.startswith(("refs/", "logs/"))


def carry_refs(changes: Changes) -> None:
    if not any(map(is_about_refs, changes.files)):
        return
    updates = _updates(changes)
    if changes.occasion.names(RENAMED):
        targets = {commit for each in updates for commit in each.commits}
        left = {each.name for each in updates if not each.new and each.old in targets}
        named = {*changes.occasion.named, *left}
        changes = changes._replace(occasion=changes.occasion._replace(named=named))
    all_are_whole = is_whole(changes, {commit for each in updates for commit in each.commits})
    with refs.git_locks(changes.git.folder) as lock:
        for update in refs.in_safe_order((each.name, each.new, each) for each in updates):
            if objection := _objection(changes, update):
                changes.refuse(objection)
            elif not (all_are_whole or is_whole(changes, update.commits)):
                changes.refuse(f"a move of {update.name} to a commit that is missing or damaged")
            elif not _apply(changes, update, lock):
                for commit in update.commits & {update.new}:
                    refs.keep_dropped(changes.git.folder, commit, f"meant for {update.name}")
                ours = f" (the command's version is {update.new[:12]})" if update.new else ""
                why = f"which someone else moved meanwhile{ours}"
                changes.refuse(f"a change of {update.name}, {why}")


def _updates(changes: Changes) -> list[_Update]:
    old_packed = new_packed = refs.parse_packed(changes.before("packed-refs"))
    names = {name.removeprefix("logs/") for name in changes.files if is_about_refs(name)}
    if "packed-refs" in changes.files:
        new_packed = refs.parse_packed(changes.after("packed-refs"))
        names |= {name for name, _ in old_packed.items() ^ new_packed.items()}
    updates = []
    for name in sorted(names):
        if name == "HEAD" or re.fullmatch(REF_NAME, name):
            old = refs.value_in(changes.before(name), old_packed, name)
            new = refs.value_in(changes.after(name), new_packed, name)
            known = set(_log(changes.before(f"logs/{name}")))
            log = _log(changes.after(f"logs/{name}"))
            if name != STASH and (before := changes.before(f"logs/{name}")):
                # Within a second, the same line can come twice.
                after = changes.after(f"logs/{name}") or b""
                if after.startswith(before):
                    known, log = set(), _log(after[len(before) :])
            lines = [line for line in log if line not in known]
            if old != new or (new and (lines or (name == STASH and known - set(log)))):
                updates.append(_Update(name, old, new, lines))
    return updates


def _log(text: bytes | None) -> list[bytes]:
    return _LOG_LINE.findall(text or b"")


def _objection(changes: Changes, update: _Update) -> str:
    name, old, new, lines = update
    is_free = changes.occasion.names(name) or name.startswith(PASSING)
    if not new:
        return "" if is_free and name != "HEAD" else f"the deletion of {name}"
    if not _VALUE.fullmatch(new) or name.startswith("refs/replace/"):
        return f"the overwriting of {name}"
    if name == STASH and _dropped_stashes(changes) and not is_free:
        return "the deletion of stash entries"
    if is_free or old in ("", new):
        return ""
    if new.startswith("ref: "):
        is_plain = name == "HEAD" or old.startswith("ref: ")
    elif changes.before(f"logs/{name}"):
        is_plain = new in map(refs.logged_id, lines)  # as it is whenever git moves a ref
    else:
        is_plain = not name.startswith("refs/tags/")
    return "" if is_plain else f"the overwriting of {name}"


def _dropped_stashes(changes: Changes) -> list[str]:
    left = set(map(refs.logged_id, _log(changes.after(f"logs/{STASH}"))))
    earlier = map(refs.logged_id, _log(changes.before(f"logs/{STASH}")))
    return [commit for commit in earlier if commit not in left]


def is_whole(changes: Changes, commits: set[str]) -> bool:
    check = ("rev-list", "--objects", "--quiet", "--missing=allow-promisor", "--stdin")
    given = "".join(f"{commit}\n" for commit in commits).encode()
    return not commits or changes.git.accepts(*check, "--not", "--all", given=given)


def _apply(changes: Changes, update: _Update, lock: refs.Lock) -> bool:
    """False if the real ref is no longer where the command found it."""
    name, old, new, lines = update
    folder, path = changes.git.folder, changes.real(name)
    with lock(name):
        if (present := refs.read_ref(folder, name)) != old:
            return present == new
        stashes = _dropped_stashes(changes) if name == STASH else []
        if stashes and refs.read_if_there(f"{folder}/logs/{name}") != changes.before(
            f"logs/{name}"
        ):
            return False
        is_logged = new and (old == new or any(line.startswith(old.encode()) for line in lines))
        for commit in stashes or ([] if is_logged or name.startswith(PASSING) else [old]):
            refs.keep_dropped(folder, commit, f"was {name}")
        if new and stashes:
            disk.write(f"{folder}/logs/{name}", b"".join(_log(changes.after(f"logs/{name}"))))
        elif new and lines:
            refs.append_to_log(folder, name, b"".join(lines))
        if new and new != old:
            disk.write(path, os.fsencode(f"{new}\n"))
    changes.mark_carried(name, os.fsencode(new) or None)
    changes.mark_carried(f"logs/{name}", changes.after(f"logs/{name}"))
    if not new:
        expected = [] if old.startswith("ref: ") else [old]
        return changes.git.accepts("update-ref", "--no-deref", "-d", name, *expected)
    return True
