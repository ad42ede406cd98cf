"""Changes as people read them. Everything here blocks."""

import stat
from collections.abc import Iterable

from oven.tools.diffs import Diff, unified
from oven_app.features.undo.journal import Journal
from oven_app.features.undo.planning import by_path, is_cache
from oven_app.features.undo.tree import Change, Version, digest_of, parents
from oven_app.features.undo.wording import readable, some_paths
from oven_app.project.generated import MAYBE_GENERATED

MAX_COMPARED_BYTES = 1_000_000
MAX_DIFF_CHARS = 1_000_000

Verbs = tuple[str, str]  # for a file that appears, and for one that goes
MADE = ("created", "deleted")
RESTORED = ("brought back", "removed")


def net(changes: Iterable[Change]) -> list[Change]:
    """One change for each path that ends up different."""
    totals = []
    for path, history in sorted(by_path(changes).items()):
        total = None
        for _, before, after in history:
            first: Version | None = total.before if total else before
            total = Change(path, first, after) if first != after else None
        totals += [total] if total else []
    return totals


def notable(changes: list[Change]) -> list[Change]:
    """Without caches or the folders that their files' names imply, and installed files last."""
    implied = {folder for change in changes for folder in parents(change.path)}
    shown = (
        change
        for change in changes
        if not is_cache(change.path) and not (change.path in implied and _is_folder(change))
    )
    return sorted(shown, key=lambda change: not MAYBE_GENERATED.isdisjoint(change.path.split("/")))


def listing(journal: Journal, changes: list[Change], most: int, verbs: Verbs = MADE) -> list[str]:
    """A line for each file, such as `cart.py +1 -1`."""
    rest = len(changes) - most
    lines = [_line(change, _compare(journal, change), verbs) for change in changes[:most]]
    return [*lines, f"and {rest:,} more"] if rest > 0 else lines


def patch(journal: Journal, changes: list[Change], uncertain: set[str]) -> str:
    pieces: list[str] = []
    room = MAX_DIFF_CHARS
    for change in changes:
        if room < 0:
            return "".join(pieces) + f"# and {len(changes) - len(pieces):,} more files\n"
        diff = _compare(journal, change)
        doubt = " (perhaps not by the agent)" if change.path in uncertain else ""
        pieces.append(f"# {_line(change, diff, MADE)}{doubt}\n{diff.text if diff else ''}")
        room -= len(pieces[-1])
    return "".join(pieces)


def gap_lines(gaps: Iterable[tuple[str, str]]) -> list[str]:
    paths_by_reason: dict[str, dict[str, None]] = {}
    for path, reason in gaps:
        paths_by_reason.setdefault(reason, {}).update({path: None} if path else {})
    return [
        f"Not covered: {some_paths(list(paths))} ({reason})."
        if paths
        else f"Not covered: {reason}."
        for reason, paths in paths_by_reason.items()
    ]


def _is_folder(change: Change) -> bool:
    return all(version.is_folder for version in (change.before, change.after) if version)


def _line(change: Change, diff: Diff | None, verbs: Verbs) -> str:
    path, before, after = change
    words = [readable(path) + ("/" if _is_folder(change) else "")]
    if diff and (diff.added or diff.removed):
        words.append(f"+{diff.added} -{diff.removed}")
    if not (before and after):
        words.append(f"({verbs[0] if after else verbs[1]})")
    elif before.mode != after.mode:
        words.append(f"({stat.filemode(before.mode)} to {stat.filemode(after.mode)})")
    return " ".join(words)


def _compare(journal: Journal, change: Change) -> Diff | None:
    old, new = (_text(journal, change.path, side) for side in (change.before, change.after))
    return None if old is None or new is None else unified(readable(change.path), old, new)


def _text(journal: Journal, path: str, version: Version | None) -> str | None:
    """None for what is not text, or too long to compare."""
    if not version:
        return ""
    if not version.digest:
        return None
    data = journal.store.get(version.digest)
    if data is None:  # a plan starts from what is on the disk, which need have no copy yet
        data = journal.tree.version(path)[1]
        if digest_of(data) != version.digest:
            return None
    if len(data) > MAX_COMPARED_BYTES or b"\0" in data:
        return None
    return data.decode(errors="replace")
