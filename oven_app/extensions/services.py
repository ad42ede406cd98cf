"""What features share, without importing one another: see `api.provide` and `api.service`.

The core provides `Catalog`, `Jobs`, `Policy`, `KnownKeys`, `CurrentModel` and `Prices`. The rest
come from features, which may be switched off, so ask for them with `api.services`.
"""

from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from oven import Provider, Tool, ToolContext, Usage
from oven.host import Host
from oven_app.extensions.containment import as_rows
from oven_app.replies import Choice
from oven_app.runtime.masking import MaskingHost
from oven_app.runtime.registry import Fragment, Registry, SlashCommand
from oven_app.state import Row


class Confinement(NamedTuple):
    """From a sandbox: whether a call would run in it."""

    confines: Callable[[ToolContext], Awaitable[bool]]
    sends_out: Callable[[ToolContext], bool] = lambda _: False  # as if it had `unsandboxed`


class ReadOnlySandbox(NamedTuple):
    """From a sandbox: a host whose processes can change nothing, or None if there is no sandbox."""

    host: Callable[[], Awaitable[Host | None]]


WriteKind = Literal["open", "truncate", "chmod", "make", "link", "remove", "move", "swap"]


class Write(NamedTuple):
    """A system call that is about to be made, and may yet fail. Paths are absolute and real."""

    kind: WriteKind
    path: str
    source: str = ""  # of a link, move or swap
    flags: int = 0  # as for `os.open`; a move with `O_EXCL` replaces nothing


class WriteObserver(Protocol):
    """Is called on a thread of its own. The command waits until each call returns."""

    def before(self, write: Write) -> None: ...

    def missed(self, why: str) -> None:
        """Some writes were not reported. `why` can follow "because"."""

    def ended(self) -> None:
        """The command's last process is gone."""


class WriteRecorder(NamedTuple):
    """From a sandbox: whether it can report a call's writes, and a host for such a call."""

    records: Callable[[ToolContext], Awaitable[bool]]
    reporting: Callable[[Host, WriteObserver], Host]


class UndoCoverage(NamedTuple):
    """From undo: the folders that it could not bring back, and whether one is only generated."""

    left_out: Callable[[], Awaitable[list[str]]]
    is_disposable: Callable[[str], Awaitable[bool]]


class FileVersion(NamedTuple):
    mode: int  # with the kind: a file, folder or link
    digest: str  # git's id for the bytes or the link's target; empty for a folder, or if too large


class FileChange(NamedTuple):
    path: str  # absolute
    before: FileVersion | None  # None where there was nothing
    after: FileVersion | None
    is_certain: bool  # if not, somebody else may have made it while a command ran
    is_built: bool  # it is in a disposable folder that a build fills, such as `target`


class ChangedFiles(NamedTuple):
    """From undo: one change for each path that the agent's calls left different, by path.

    `in_step` counts from the model's latest reply, and `in_turn` from the latest prompt. Caches
    and large generated folders are left out. `content` has the bytes of any `before` with a
    digest, unless they were dropped for room.
    """

    in_step: Callable[[], Awaitable[list[FileChange]]]
    in_turn: Callable[[], Awaitable[list[FileChange]]]
    content: Callable[[FileVersion], Awaitable[bytes | None]]


class EarlierFile(NamedTuple):
    mode: int  # with the kind: a file, folder or link
    content: bytes  # or the link's target


class Baseline(NamedTuple):
    """From baseline: what such a call finds at some paths (None for nothing), and a note."""

    files: Callable[[ToolContext], Awaitable[tuple[dict[str, EarlierFile | None], str]]]


class Instruction(NamedTuple):
    path: Path
    text: str


class MoreInstructions(NamedTuple):
    """From compat: the user's; a folder's, given its names and oven's own; and one file's."""

    of_user: Callable[[], Awaitable[list[Instruction]]]
    in_folder: Callable[[Path, list[str], list[Instruction]], Awaitable[list[Instruction]]]
    for_path: Callable[[str], list[Instruction]]


class SubagentReview(NamedTuple):
    """From compat: why a subagent must go on, given its role, report and objections so far."""

    objection: Callable[[str, str, int], Awaitable[str]]


class AddedFolders(NamedTuple):
    """From added_folders: the real paths outside the workspace that are treated like it."""

    paths: Callable[[], tuple[str, ...]]


class RequiredCheck(NamedTuple):
    """From check: the command that oven runs whenever the model stops."""

    command: str


class CommandFile(NamedTuple):
    """From prompts: one of oven's own, which stands in for another program's of its name."""

    name: str
    text: str
    for_model: bool


class Completer(NamedTuple):
    """Choices for a half-typed line, or None if the line is not its kind."""

    complete: Callable[[str], Awaitable[tuple[Choice, ...] | None]]


class DiscardedUsage(NamedTuple):
    """Is told the priced usage of each attempt that led to no reply."""

    add: Callable[[Usage], None]


class Catalog:
    """What all features and extensions have added, to read only."""

    def __init__(self, registry: Registry, masker: Callable[[], Callable[[str], str]]) -> None:
        self._registry, self._masker = registry, masker

    def deferred_tools(self) -> dict[str, Tool]:
        return {tool.name: tool for tool in self._registry.deferred_tools}

    def slash_commands(self) -> dict[str, SlashCommand]:
        return self._registry.slash_commands_by_name()

    def fragments(self) -> list[Fragment]:
        return list(self._registry.fragments)

    async def render(self, fragments: Iterable[Fragment]) -> dict[str, str]:
        """Their texts by name, with secrets masked."""
        texts = {each.name: await each.render() for each in fragments}
        mask = self._masker()
        return {name: text and mask(text).strip() for name, text in texts.items()}

    def providers(self) -> dict[str, Callable[[str], Provider]]:
        return dict(self._registry.providers)

    def secrets(self) -> set[str]:
        return self._registry.secret_values()

    def masking(self, host: Host) -> Host:
        """A host whose processes print masks in place of secrets."""
        return MaskingHost(host, self.secrets())

    async def report(self, name: str) -> list[Row]:
        reports = self._registry.reports
        return list(as_rows([row for of, rows in reports if of == name for row in await rows()]))
