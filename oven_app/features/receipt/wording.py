"""A receipt in one line."""

from textwrap import shorten

from oven.wording import count, some_of
from oven_app import Change, Check

NOTHING_DONE = "No file changed · no test or build ran"
_NAMED_FILES = 3
_NAMED_CHECKS = 2
_COMMAND_CHARS = 70
_OUTCOMES = {
    "passed": "passed",
    "failed": "failed",
    "skipped": "skipped nearly all its tests",
    "unknown": "ran, with its outcome hidden",
}


def receipt_line(
    changes: tuple[Change, ...], checks: tuple[Check, ...], *, has_code: bool, is_partial: bool
) -> str:
    """Empty for a turn that is not known to have changed or checked anything."""
    if not changes and not checks:
        return ""
    certain = [change.path for change in changes if not change.uncertain]
    uncertain = [change.path for change in changes if change.uncertain]
    said = [f"Changed {_files(certain)}"] if certain else []
    if uncertain:
        said.append(f"{_files(uncertain)} changed, perhaps not by the agent")
    said = said or ["No file changed"]
    if is_partial:
        said[0] += " by file tools (commands are not tracked)"
    if current := [check for check in checks if not check.stale]:
        passes_first = sorted(current, key=lambda check: check.outcome != "passed")
        said += map(_told, passes_first[-_NAMED_CHECKS:])
    elif checks:
        said.append(f"{_told(checks[-1])}, but edits came after it")
    elif has_code:
        said.append("no test or build ran")
    return " · ".join(said)


def _files(paths: list[str]) -> str:
    return some_of(paths, _NAMED_FILES) if len(paths) <= _NAMED_FILES else count(len(paths), "file")


def named(check: Check) -> str:
    return f"`{shorten(check.command, _COMMAND_CHARS, placeholder='…')}`"


def _told(check: Check) -> str:
    return f"{named(check)} {_OUTCOMES[check.outcome]}"
