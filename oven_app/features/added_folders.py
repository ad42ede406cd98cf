"""`/add-dir` and `add_dirs`: further folders that are treated like the workspace."""

import posixpath
from contextlib import suppress
from pathlib import Path

from oven.frozen import frozen
from oven.host import expand_path
from oven.wording import some_of
from oven_app import CommandError, ConfigError, ExtensionApi, Record
from oven_app.config.borrowed import BorrowedFolder
from oven_app.config.settings import OPTIONS
from oven_app.extensions.services import AddedFolders
from oven_app.project.repository import project_folders
from oven_app.safety.paths import CONTROL_NAMES, is_within, outermost
from oven_app.safety.policy import Policy
from oven_app.stages import Section

_QUOTES = "'\""


@frozen
class FolderSettings:
    add_dirs: tuple[str, ...] = ()


@frozen
class FoldersAdded(Record):
    """With `/add-dir`, for the rest of the session."""

    carried = True
    folders: tuple[str, ...]


class Folders:
    """A path is followed only once in an app's life, as commands can make links."""

    def __init__(self, api: ExtensionApi) -> None:
        self._api, self._workspace = api, api.agent.workspace
        self._configured: dict[str, str] = {}  # as written, and real
        self._of_session: list[str] = []

    def all(self) -> tuple[str, ...]:
        added = outermost([*self._configured.values(), *self._of_session])
        return tuple(folder for folder in added if not is_within(folder, self._workspace))

    async def configure(self) -> None:
        api, before, self._configured = self._api, self._configured, {}
        for written in api.config.read(FolderSettings).add_dirs:
            try:
                self._configured[written] = before.get(written) or await self._from_file(written)
            except CommandError as error:
                layers = api.config.layers
                source = next(s for s, values in layers[::-1] if _names(values, written))
                if source == OPTIONS:
                    raise ConfigError(str(error)) from None
                api.warn(f"In {source}, under `add_dirs`: {error}")
        for written, source in api.config.borrowed(BorrowedFolder):
            try:
                self._configured[written] = before.get(written) or await self._from_file(written)
            except CommandError as error:
                api.warn(f"In {source}: {error}")

    async def follow_session(self, cause: str) -> None:
        if cause not in ("session", "reload"):
            return
        saved, self._of_session = self._api.session.latest(FoldersAdded), []
        for folder in saved.folders if saved else ():
            with suppress(CommandError):  # it has gone
                if await self._checked(folder) == folder:
                    self._of_session.append(folder)

    async def add(self, written: str) -> str:
        if not written:
            added = "".join(f"Added: {folder}\n" for folder in self.all())
            return f"{added}To bring in another folder: /add-dir DIR"
        folder = await self._checked(written.strip(_QUOTES))
        if any(is_within(folder, known) for known in (self._workspace, *self.all())):
            return f"oven can already work in {folder}."
        self._api.session.append(FoldersAdded((*self._of_session, folder)))
        self._of_session.append(folder)
        return f"Added {folder} for this session. The setting `add_dirs` keeps it for all."

    def for_the_model(self) -> str:
        listed = some_of(self.all(), 50)
        return listed and f"The user added these folders. Use them like the workspace: {listed}"

    async def _from_file(self, written: str) -> str:
        """Worktrees share the settings, but not the folders beside the main checkout."""
        if written.startswith("../"):
            top, *_ = await project_folders(self._api.host, Path(self._workspace))
            if not is_within(posixpath.normpath(f"{self._workspace}/{written}"), str(top)):
                written = f"{self._api.config.shared_folder}/{written}"
        return await self._checked(written)

    async def _checked(self, written: str) -> str:
        host, files = self._api.host, await self._api.service(Policy).file_rules()
        folder, info = written, None
        with suppress(OSError, ValueError):
            folder = await host.resolve(expand_path(host, self._workspace, written))
            info = await host.stat(folder)
        if not info or info.kind != "folder":
            raise CommandError(f"{folder} is not a folder. Add one that exists.")
        # Writing in a home folder can make the next login run anything.
        if is_within(files.user_home, folder):
            raise CommandError(f"{folder} holds all of your home folder. Add a folder inside it.")
        is_control = not CONTROL_NAMES.isdisjoint(folder.lower().split("/"))
        if is_control or is_within(folder, files.oven_home) or files.is_secret(folder):
            raise CommandError(f"{folder} holds secrets or controls what runs, so it stays closed.")
        return folder


def _names(values: dict[str, object], written: str) -> bool:
    given = values.get("add_dirs")
    return written in given if isinstance(given, list | tuple) else given is not None


async def register(api: ExtensionApi) -> None:
    folders = api.shared("added_folders", lambda: Folders(api))
    await folders.configure()
    api.provide(AddedFolders(folders.all))
    api.on_history(folders.follow_session)
    api.add_fragment("folders", folders.for_the_model, stage=Section.SESSION, live=True)
    api.add_slash_command("add-dir", "Work in another folder too", folders.add, usage="DIR")
