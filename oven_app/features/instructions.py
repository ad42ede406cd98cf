"""`AGENTS.md` and `CLAUDE.md`: the user's, the repository's, and those of subfolders in use."""

import itertools
from collections.abc import Awaitable
from pathlib import Path
from weakref import WeakKeyDictionary

from oven import Agent, ToolContext, ToolResult
from oven.hooks import RunCall
from oven.host import Host
from oven_app import ExtensionApi, explain
from oven_app.project.documents import BadDocument, markdown_files, read_text
from oven_app.project.generated import DEPENDENCIES
from oven_app.project.repository import project_folders
from oven_app.stages import Section

FILE_NAMES = ("agents.md", "claude.md")


async def read_instructions(api: ExtensionApi, folders: list[tuple[Host, Path]]) -> str:
    found: dict[str, Path] = {}  # by text, as one file is often a link to the other
    for host, folder in folders:
        try:
            paths = await markdown_files(host, folder)
        except OSError as error:
            api.warn(f"Instructions were skipped: {explain(error)}.")
            continue
        for path in (path for path in paths if path.name.lower() in FILE_NAMES):
            try:
                found.setdefault(await read_text(host, path), path)
            except BadDocument as error:
                api.warn(str(error))
    return "\n\n".join(
        f"Follow these instructions from {path}:\n{text}" for text, path in found.items() if text
    )


class Instructions:
    """Read once a turn, so that an edit counts from the next prompt on."""

    def __init__(self, api: ExtensionApi) -> None:
        self._api = api
        self._touched = WeakKeyDictionary[Agent, list[str]]()
        self._texts: dict[Path, str] = {}
        self._general: str | None = None

    def forget(self, *_: object) -> None:
        self._texts, self._general = {}, None

    async def general(self) -> str:
        if self._general is None:
            api, config = self._api, self._api.config
            folders = await project_folders(api.host, config.workspace)
            project = [] if config.ignores_project else [(api.host, folder) for folder in folders]
            self._general = await read_instructions(
                api, [(config.home_host, config.home), *project]
            )
        return self._general

    def notice(self, context: ToolContext, run: RunCall) -> Awaitable[ToolResult]:
        if context.path:
            is_search = context.tool.subject != context.tool.path  # its path is a folder
            path = f"{context.path}/" if is_search else context.path
            self._touched.setdefault(context.agent, []).append(path)
        return run(context)

    async def tell(self, agent: Agent) -> None:
        api = self._api
        for path in self._touched.pop(agent, ()):
            for folder in self._folders_down_to(path):
                if (text := self._texts.get(folder)) is None:
                    text = self._texts[folder] = await read_instructions(api, [(api.host, folder)])
                if text:
                    agent.note(api.mask(text), topic=str(folder))

    def _folders_down_to(self, path: str) -> list[Path]:
        workspace = self._api.config.workspace
        if not path.startswith(f"{workspace}/"):
            return []
        names = path.removeprefix(f"{workspace}/").split("/")[:-1]
        # What other people wrote for their own projects is no instruction for this one.
        own = list(itertools.takewhile(lambda name: name not in DEPENDENCIES, names))
        return [workspace.joinpath(*own[: depth + 1]) for depth in range(len(own))]


def register(api: ExtensionApi) -> None:
    instructions = Instructions(api)
    api.add_fragment("instructions", instructions.general, stage=Section.PROJECT, live=True)
    if not api.config.ignores_project:
        api.wrap_call(instructions.notice)
        api.before_request(instructions.tell)
    api.after_turn(instructions.forget)
    api.on_history(instructions.forget)
