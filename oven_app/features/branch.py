"""The git branch, for a front end's status line."""

from contextlib import suppress
from pathlib import Path

from oven.host import Host
from oven_app import CallEnded, Event, ExtensionApi, TurnStarted
from oven_app.project.repository import project_folders
from oven_app.storage.files import decode_text

READ_BYTES = 4_096
SHORT_HASH = 7


async def current_branch(api: ExtensionApi) -> str:
    """Read from git's files, which is far quicker than starting git."""
    with suppress(OSError, ValueError):
        host, top = api.host, (await project_folders(api.host, api.config.workspace))[0]
        if info := await host.stat(str(git := top / ".git")):
            if info.kind == "file":  # in a worktree or submodule, it names the real one
                git = top / (await _read(host, git)).removeprefix("gitdir: ")
            head = await _read(host, git / "HEAD")
            name = head.removeprefix("ref: refs/heads/")
            # A repository with reftables keeps only a placeholder there.
            return head[:SHORT_HASH] if name == head else name.removesuffix(".invalid")
    return ""


async def _read(host: Host, path: Path) -> str:
    return decode_text(await host.read(str(path), size=READ_BYTES)).strip()


def register(api: ExtensionApi) -> None:
    async def refresh(_: Event | None = None) -> None:
        api.set_status(await current_branch(api))

    async def after_call(event: CallEnded) -> None:
        if "git" in event.subject or "gh " in event.subject:
            await refresh()

    if api.has_front_end:
        api.start_task(refresh)
        api.observe(refresh, TurnStarted)
        api.observe(after_call, CallEnded)
