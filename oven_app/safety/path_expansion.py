"""The paths that the words of a command can stand for."""

from oven.host import Host, expand_path
from oven_app.safety.files import spellings
from oven_app.safety.parts import Part
from oven_app.safety.paths import expand_glob
from oven_app.safety.rules import UNKNOWN
from oven_app.safety.shell import Word

MAX_PATHS = 5_000
MAX_FOLDERS = 32
_MAX_PATH_CHARS = 1_024


class TooManyPaths(Exception):
    pass


class PathExpander:
    """Any `cd` may fail or be skipped, so a word is tried in each folder that one can lead to."""

    def __init__(self, host: Host, workspace: str, parts: list[Part]) -> None:
        self._host, self._workspace = host, workspace
        moves = (part for part in parts if part.program in ("cd", "pushd"))
        self._moves = [part.words[-1] if part.words[1:] else Word("~") for part in moves]
        self.knows_all_folders = not any(
            move.value in (UNKNOWN, "-") or move.is_glob for move in self._moves
        )
        self._folders: list[str] = []
        self._paths: dict[Word, list[tuple[str, str]]] = {}
        self._count = 0

    async def folders(self) -> list[str]:
        if not self._folders:
            folders = {self._workspace}
            for move in self._moves:
                for folder in list(folders):
                    # `cd` takes `link/..` as written, where other programs follow the link.
                    written, resolved = await spellings(self._host, folder, move.value)
                    folders |= {written, resolved}
                if len(folders) > MAX_FOLDERS:
                    folders = {f for f in folders if await self._host.stat(f)}
                if len(folders) > MAX_FOLDERS:
                    raise TooManyPaths
            self._folders = sorted(folders)
        return self._folders

    async def paths(self, word: Word) -> list[tuple[str, str]]:
        """Each as written and with links followed. Empty for a word that is unknown."""
        if not word.value or UNKNOWN in word.value or len(word.value) > _MAX_PATH_CHARS:
            return []
        if word not in self._paths:
            found = []
            for folder in await self.folders():
                names: list[str] | None = [word.value]
                if word.is_glob:
                    pattern = expand_path(self._host, folder, word.value)
                    names = await expand_glob(self._host, pattern, MAX_PATHS)
                self._count += len(names or ())
                if names is None or self._count > MAX_PATHS:
                    raise TooManyPaths
                found += [await spellings(self._host, folder, name) for name in names]
            self._paths[word] = list(dict.fromkeys(found))
        return self._paths[word]
