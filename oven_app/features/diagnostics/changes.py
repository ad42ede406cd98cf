"""Which files that can be checked have changed since the last check, and what they held before."""

import posixpath
import stat
from contextlib import suppress
from typing import NamedTuple

from oven import Capability, ToolContext, ToolResult
from oven.hooks import RunCall
from oven_app import ExtensionApi
from oven_app.extensions.services import ChangedFiles, FileVersion
from oven_app.project.generated import DEPENDENCIES, GENERATED

MAX_FILE_BYTES = 1_000_000
MAX_FILES = 50
# By suffix, with the names that the language server protocol gives them.
LANGUAGES = {
    **dict.fromkeys((".py", ".pyi"), "python"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    **dict.fromkeys((".js", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".yaml", ".yml"), "yaml"),
    **dict.fromkeys((".json", ".jsonc"), "json"),
    ".tsx": "typescriptreact",
    ".jsx": "javascriptreact",
    ".go": "go",
    ".rs": "rust",
    ".toml": "toml",
}
NOT_THE_PROJECTS = DEPENDENCIES | GENERATED


def language_of(path: str) -> str:
    return LANGUAGES.get(posixpath.splitext(path)[1].lower(), "")


class Edit(NamedTuple):
    path: str
    before: bytes | None  # None where there was no file
    after: bytes | None
    is_skipped: bool = False  # it is too large, or one of too many


class News(NamedTuple):
    """What the model is told of its changes."""

    text: str = ""
    has_errors: bool = False


class Changes:
    """File tools are watched here. What commands and other tools change, only undo can tell."""

    def __init__(self, api: ExtensionApi) -> None:
        self._api = api
        self._named: dict[str, bytes | None] = {}  # before the first edit since the last check
        self._checked: dict[str, bytes | None] = {}  # in this step of the main agent
        self._ran_command = False

    @property
    def are_possible(self) -> bool:
        return bool(self._named) or self._ran_command

    def begin_step(self) -> None:
        self._named, self._checked, self._ran_command = {}, {}, False

    async def run(self, context: ToolContext, run: RunCall) -> ToolResult:
        path = context.path if context.tool.capability is Capability.WRITE else None
        if path and path not in self._named and self._matters(path):
            self._named[path] = await self._read(path)
        try:
            return await run(context)
        finally:
            self._ran_command |= not path

    async def take(self) -> list[Edit]:
        earlier: dict[str, bytes | FileVersion | None] = dict(self._named)
        sources = self._api.services(ChangedFiles) if self._ran_command else []
        self._named, self._ran_command = {}, False
        for source in sources:
            for path, before, after, _, is_built in await source.in_step():
                is_file = all(stat.S_ISREG(each.mode) for each in (before, after) if each)
                if is_file and not is_built and self._matters(path):
                    # Undo counts from the main agent's step, in which a subagent takes many.
                    earlier[path] = self._checked.get(path, before)
        edits: list[Edit] = []
        for path, old in earlier.items():
            if len(edits) >= MAX_FILES:
                edits.append(Edit(path, None, None, is_skipped=True))
            elif edit := await self._edit(path, old, sources):
                edits.append(edit)
        return edits

    async def _edit(
        self, path: str, old: bytes | FileVersion | None, sources: list[ChangedFiles]
    ) -> Edit | None:
        before = await sources[-1].content(old) if isinstance(old, FileVersion) else old
        after = self._checked[path] = await self._read(path)
        is_lost = before is None and old is not None
        if is_lost or max(len(before or b""), len(after or b"")) > MAX_FILE_BYTES:
            return Edit(path, None, None, is_skipped=True)
        return Edit(path, before, after) if before != after else None

    def _matters(self, path: str) -> bool:
        names = path.removeprefix(self._api.agent.workspace).split("/")
        return bool(language_of(path)) and NOT_THE_PROJECTS.isdisjoint(names)

    async def _read(self, path: str) -> bytes | None:
        with suppress(OSError):
            return await self._api.host.read(path, size=MAX_FILE_BYTES + 1)
        return None
