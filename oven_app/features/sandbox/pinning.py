"""The folders whose move would take a file out of the reach of a rule for its place."""

from collections.abc import Iterable

from oven_app.safety.files import FileRules
from oven_app.safety.paths import is_bare_name, is_within_any, parents
from oven_app.safety.survey import Findings

_MAX_PINNED = 100  # each is a mount


def pinned_folders(
    files: FileRules, findings: Findings, hidden: Iterable[str], writable: list[str]
) -> list[str]:
    rules = (
        each for each in files.rules if not is_bare_name(each.rule.pattern.removeprefix("**/"))
    )
    by_place, ruled = files._replace(rules=tuple(rules)), findings.unreadable + findings.unwritable
    paths = (
        (p for p in ruled if by_place.restriction([p], writing=True)) if by_place.restricts else ()
    )
    folders = {folder for path in (*paths, *hidden) for folder in parents(path)} - {*writable}
    inside = (folder for folder in folders if is_within_any(folder, writable))
    return sorted(inside, key=lambda folder: (folder.count("/"), folder))[:_MAX_PINNED]
