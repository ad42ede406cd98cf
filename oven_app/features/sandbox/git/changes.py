"""What commands changed in the stand-in of one git folder, and what became of it."""

import os
from collections.abc import Collection, Mapping
from typing import NamedTuple

from attrs import define, field

from oven_app.features.sandbox.git.folders import Untrusted
from oven_app.project.plumbing import Plumbing


class Occasion(NamedTuple):
    workspace: str
    originals: Mapping[str, str]  # the real store of objects for each that only commands can see
    named: Collection[str] = ()  # refs that the commands say they remove; `a/` covers all in it
    is_final: bool = True  # a command has ended; otherwise git may be in the middle of something
    writable: Collection[str] = ()  # the folders in which commands' writes last

    def names(self, ref: str) -> bool:
        return any(ref == name or (name[-1] == "/" and ref.startswith(name)) for name in self.named)


@define
class Outcome:
    kept: set[str] = field(factory=set)  # paths that stay as they are in the stand-in
    deferred: set[str] = field(factory=set)  # paths to judge once a command has ended
    refused: list[str] = field(factory=list)  # each in words that can follow "undid"
    submodules: list[tuple[str, str]] = field(factory=list)  # each unit, and a path in its index


class Changes(NamedTuple):
    """Of one unit: the git folder itself, or that of a worktree or submodule inside it."""

    unit: str
    git: Plumbing  # on the real folder
    private: Untrusted
    files: dict[str, bytes | None]  # by the path inside the unit; None if deleted or a folder
    base: dict[str, bytes]  # each real file when it was last copied, by its whole path
    occasion: Occasion
    outcome: Outcome
    is_new: bool = False

    def real(self, name: str) -> str:
        return os.path.join(self.git.folder, name)

    def before(self, name: str) -> bytes | None:
        return self.base.get(self.unit + name)

    def after(self, name: str) -> bytes | None:
        return self.files[name] if name in self.files else self.before(name)

    def mark_carried(self, name: str, data: bytes | None) -> None:
        """A running command's next change of the file starts from this version."""
        self.base.pop(self.unit + name, None)
        if data is not None:
            self.base[self.unit + name] = data

    def keep(self, name: str) -> None:
        self.outcome.kept.add(self.unit + name)

    def refuse(self, what: str) -> None:
        self.outcome.refused.append(what)
