"""`AGENTS.md` and `CLAUDE.md`, from oven's home and from the repository root down."""

from pathlib import Path

from oven.errors import explain
from oven_app.extensions.api import ExtensionApi
from oven_app.files import decode_text, names_in

FILE_NAMES = ("agents.md", "claude.md")
MAX_FILE_BYTES = 100_000


async def project_folders(api: ExtensionApi) -> list[Path]:
    """From the repository root down to the workspace. Outside a repository, the workspace."""
    upwards = [api.config.workspace, *api.config.workspace.parents]
    for depth, folder in enumerate(upwards):
        if await api.host.stat(str(folder / ".git")):
            return upwards[depth::-1]
    return upwards[:1]


async def read_instructions(api: ExtensionApi, folders: list[Path]) -> str:
    found: dict[str, Path] = {}  # by text, as one file is often a link to the other
    for folder in folders:
        try:
            for name in await names_in(api.host, folder):
                if name.lower() in FILE_NAMES and (text := await _read(api, folder / name)):
                    found.setdefault(text, folder / name)
        except OSError as error:
            api.warn(f"Instructions were skipped: {explain(error)}.")
    return "\n\n".join(f"Follow these instructions from {found[text]}:\n{text}" for text in found)


async def _read(api: ExtensionApi, path: Path) -> str:
    # A cloned repository could otherwise link the name to a private key.
    target = await api.host.resolve(str(path))
    if not target.lower().endswith(".md") and Path(target).parent != path.parent:
        api.warn(f"{path} was skipped: it links to {target}, which is not a Markdown file.")
        return ""
    try:
        data = await api.host.read(target, size=MAX_FILE_BYTES + 1)
    except OSError as error:
        api.warn(f"{path} was skipped: {explain(error)}.")
        return ""
    if b"\0" in data:
        api.warn(f"{path} was skipped: it is not UTF-8 text. Save it as UTF-8.")
        return ""
    if len(data) > MAX_FILE_BYTES:
        api.warn(f"Only the first {MAX_FILE_BYTES:,} bytes of {path} are used. Shorten it.")
    return decode_text(data[:MAX_FILE_BYTES]).strip()


def register(api: ExtensionApi) -> None:
    async def render() -> str:
        return await read_instructions(api, [api.config.home, *await project_folders(api)])

    api.add_fragment("instructions", render, order=50)
