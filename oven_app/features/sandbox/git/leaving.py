"""Which git commands cannot work confined, so that they ask before a try that would fail."""

import os
import re
from typing import NamedTuple

from oven_app.features.sandbox.git.hooks import HOOK_FOLDERS
from oven_app.features.sandbox.git.repositories import Repositories
from oven_app.safety import git_commands
from oven_app.safety.parts import Part, take_apart
from oven_app.safety.paths import CONTROL_NAMES

# Outside, a scratch repository in the sandbox's own /tmp would not be found.
_SCRATCH = re.compile(r"/tmp|\$\{?TMPDIR|\bmktemp\b")
_OVENS_OWN = CONTROL_NAMES.difference(HOOK_FOLDERS)


class Intent(NamedTuple):
    given_up: frozenset[str] = frozenset()  # as `git_commands.refs_given_up` has them
    removes_checkout: bool = False


def intent_of(command: str) -> Intent:
    parts = _parts(command)
    names = frozenset(name for part in parts for name in git_commands.refs_given_up(part))
    return Intent(names, any(map(git_commands.removes_checkout, parts)))


def _parts(command: str) -> list[Part]:
    return take_apart(command)[1] if "git" in command else []


def reason_to_leave(command: str, workspace: str, repositories: Repositories) -> str:
    """Empty if it can stay in the sandbox. Blocks."""
    parts = _parts(command)
    if not (writing := list(filter(git_commands.writes, parts))):
        return ""
    if _is_in_scratch(parts, command, workspace):
        return ""
    top = repositories.top
    settings = repositories.settings_of(top or workspace).values
    reasons = {
        "needs your credentials": git_commands.pushes,
        "needs your SSH key": lambda part: git_commands.fetches_over_ssh(part, settings),
        "needs your signing key": lambda part: git_commands.signs(part, settings),
        "changes git's settings": git_commands.changes_guarded_settings,
        "deletes or rewrites stored history": git_commands.does_upkeep,
    }
    if top and top != workspace:
        reasons["can change files above the workspace"] = git_commands.rewrites_working_tree
    if top and not repositories.can_stand_in(top):
        reasons["writes in a repository that is read-only there"] = git_commands.writes
    for why, applies in reasons.items():
        for part in filter(applies, writing):
            action, _ = git_commands.action_of(part)
            return f"`git {action}` {why}, so the command would run outside the sandbox."
    for part in writing if top else ():
        if name := _read_only_file_changed_by(part, top or "", repositories):
            action, _ = git_commands.action_of(part)
            return f"`git {action}` changes {name}, so the command would run outside the sandbox."
    return ""


def _read_only_file_changed_by(part: Part, top: str, repositories: Repositories) -> str:
    """Confined, git would go on without it, and leave the working tree between two commits."""
    for revisions in git_commands.revisions_compared(part):
        for name in repositories.differences(top, *revisions):
            path = f"{top}/{name}"
            is_obeyed = path in repositories.settings_of(top).obeyed and os.path.isfile(path)
            if is_obeyed or not _OVENS_OWN.isdisjoint(name.split("/")):
                return name
    return ""


def _is_in_scratch(parts: list[Part], command: str, workspace: str) -> bool:
    moves = any(part.program == "cd" or part.values[:2] == ["git", "-C"] for part in parts)
    return moves and bool(_SCRATCH.search(command.replace(workspace, "")))
