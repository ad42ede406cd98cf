"""The files that wrappers keep out of searches and listings."""

import posixpath
from collections.abc import Callable, Sequence

from oven.host import Host, HostWrapper
from oven.tooling import ToolContext

NOTE = "[A rule withholds some files here. They were left out.]"


class WithholdingHost(HostWrapper):
    def __init__(self, inner: Host, withholds: Callable[[str], bool], tell: Sequence[str]) -> None:
        super().__init__(inner)
        self.withholds, self.tell = withholds, tell


class Withheld:
    """Judges names relative to a folder. Use it on a worker thread."""

    def __init__(self, context: ToolContext, folder: str) -> None:
        self._folder = posixpath.join(folder, "")
        self._layers: list[WithholdingHost] = []
        host: object = context.host
        while host:
            if isinstance(host, WithholdingHost):
                self._layers.append(host)
            host = getattr(host, "inner", None)

    def __call__(self, name: str) -> bool:
        return any(layer.withholds(self._folder + name) for layer in self._layers)

    @property
    def may_be_told(self) -> bool:
        return any(layer.tell for layer in self._layers)

    def is_told_among(self, names: Sequence[str]) -> bool:
        """Whether to add the note.

        Pass every file in reach, not those that matched, or the note would tell whether the
        pattern is in a secret.
        """
        return any(
            part in (path := self._folder + name).lower() and layer.withholds(path)
            for layer in self._layers
            for part in map(str.lower, layer.tell)
            for name in names
        )
