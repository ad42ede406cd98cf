"""The changes that a call's own text asks for, which are therefore taken to be the call's."""

import json
from collections.abc import Mapping
from typing import Literal

from attrs import Factory, asdict, define

from oven_app.features.undo.tree import Change, Version, parents

Proof = Literal["end", "success", "none"]


@define
class Named:
    """Paths are as in a `Change`."""

    # How often the call writes each: 0 for one that it only removes, makes or gives another mode.
    writes: dict[str, int] = Factory(dict)
    # Folders, in which only changes of one kind are the call's.
    emptied: list[str] = Factory(list)
    filled: list[str] = Factory(list)  # with what was elsewhere in the workspace
    modes: list[str] = Factory(list)
    # Of `writes`, those that the command may never reach, and what would show that it did.
    unproven: list[str] = Factory(list)
    proof: Proof = "none"
    commits: int | None = None  # how many it can make; None if it changes no repository

    def explained(self, changes: list[Change], earlier: Mapping[str, Version]) -> set[str]:
        """The paths of those changes that the call asks for, and of the folders above them."""
        emptied, filled, modes = set(self.emptied), set(self.filled), set(self.modes)
        unproven = set(self.unproven)
        known = {v.digest or v.identity for v in earlier.values()} if filled else set()

        def is_explained(path: str, before: Version | None, after: Version | None) -> bool:
            above = {"", *parents(path)}
            if path in unproven:
                return False
            if path in self.writes:
                keeps_mode = not (before and after) or before.mode == after.mode
                return keeps_mode or bool({path, *above} & (emptied | filled | modes))
            if not after:
                return bool(above & emptied)
            if before and (before.digest, before.unsaved) == (after.digest, after.unsaved):
                return bool(above & modes)
            return bool(above & filled) and (after.digest or after.identity) in known

        known.add("")  # a folder
        paths = {change.path for change in changes if is_explained(*change)}
        above = {folder for path in paths for folder in parents(path)}
        return paths | {path for path, before, _ in changes if path in above and not before}

    def note_exit(self, code: int) -> None:
        was_killed = not 0 <= code < 128
        if (self.proof == "end" and not was_killed) or (self.proof == "success" and code == 0):
            self.unproven = []

    def to_text(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_text(cls, text: str) -> "Named":
        return cls(**json.loads(text or "{}"))
