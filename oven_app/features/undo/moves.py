"""Finding, among changes, the moves of what has no copy: such a thing can only be moved back."""

from collections.abc import Iterator
from typing import NamedTuple

from oven_app.features.undo.tree import Change, Tree, Version, parents


class Move(NamedTuple):
    source: str
    target: str
    version: Version

    @property
    def resting_place(self) -> str:
        """Where it waits while other changes make room. A killed undo finds it there."""
        return resting_place(self.version.identity)


def resting_place(identity: str) -> str:
    return f".oven-moving-{identity.replace(':', '-')}"


class Sorted(NamedTuple):
    moves: list[Move]  # from where each thing is now, to where it first was
    inside: list[Change]  # of these things and in them, by where they are now
    others: list[Change]


def sort_out(tree: Tree, changes: list[Change], stuck: set[str]) -> Sorted:
    """`stuck` has the identities of things that cannot go back."""
    moves = {i: move for i, move in _moves_back(tree, changes) if i not in stuck}
    if not moves:
        return Sorted([], [], changes)
    inside: list[Change] = []
    others: list[Change] = []
    # Going back in time: what is at each path, as a move that starts where that thing is now.
    at: dict[str, Move] = {}
    for path, _, after in changes:
        if after and after.identity in moves:
            at = {p: m for p, m in at.items() if m is not moves[after.identity]}
            at[path] = moves[after.identity]
    for path, before, after in reversed(changes):
        arrives, leaves = _arriving(before, after), _arriving(after, before)
        if arrives in moves or not after:
            at.pop(path, None)
        change = Change(
            path, None if leaves in moves else before, None if arrives in moves else after
        )
        if top := next((folder for folder in (path, *parents(path)) if folder in at), None):
            inside.append(change._replace(path=at[top].source + path.removeprefix(top)))
        elif change.before != change.after:
            others.append(change)
        if leaves in moves:
            at[path] = moves[leaves]
        elif not before:
            at.pop(path, None)
    return Sorted([m for m in moves.values() if m.source != m.target], inside[::-1], others[::-1])


def _arriving(before: Version | None, after: Version | None) -> str:
    """The identity of a thing with no copy that this change brings to its path."""
    identity = after.identity if after else ""
    return "" if before and before.identity == identity else identity


def _moves_back(tree: Tree, changes: list[Change]) -> Iterator[tuple[str, Move]]:
    homes: dict[str, str] = {}
    places: dict[str, list[str]] = {}
    for path, before, after in changes:
        # One that first appeared at this very path was made there, and has no earlier place.
        if (identity := _arriving(after, before)) and identity not in homes:
            homes[identity] = "" if path in places.get(identity, ()) else path
        if identity := _arriving(before, after):
            places.setdefault(identity, []).append(path)
    for identity, home in homes.items():
        if home and identity in places:
            for path in (*reversed(places[identity]), resting_place(identity), home):
                if (version := tree.unsaved_at(path)) and version.identity == identity:
                    yield identity, Move(path, home, version)
                    break
