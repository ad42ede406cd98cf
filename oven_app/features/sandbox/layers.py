"""Folders that lie over the writable ones for one command: with earlier files, and its writes."""

import os
import stat
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager

import trio
from attrs import evolve

from oven import ToolContext, ToolError, ToolResult
from oven_app import ExtensionApi
from oven_app.extensions.services import Baseline, EarlierFile
from oven_app.features.sandbox.plan import MASK_TEXT, Backend, Confine, Plan
from oven_app.features.sandbox.state import temporary_folder
from oven_app.safety.paths import is_within, outermost, parents

IsSecret = Callable[[str, bytes], bool]


async def run_baseline(
    api: ExtensionApi,
    context: ToolContext,
    backend: Backend,
    plan: Plan,
    is_secret: IsSecret,
    run: Callable[[Confine, ToolContext], Awaitable[ToolResult]],
) -> tuple[ToolResult, str]:
    """With a note for the result. The repository stays read-only."""
    if not (baselines := api.services(Baseline)) or not backend.stand_in_folder:
        raise ToolError("`baseline` is not available here. Nothing ran. Go on without it.")
    files, note = await baselines[-1].files(context)
    # A build folder in /tmp would otherwise keep what was made from the earlier files.
    covered = [plan.workspace, backend.temporary, *plan.writable]
    async with throwaway_layers(backend.stand_in_folder, covered, files, is_secret) as layers:
        confine = await backend.prepare_on_layers(plan, layers)
        plain = evolve(context, arguments=context.arguments | {"baseline": False, "keep": ()})
        result = await run(confine, plain)
    return evolve(result, summary=f"baseline: {result.summary}"), note


@asynccontextmanager
async def throwaway_layers(
    place: str, writable: list[str], files: Mapping[str, EarlierFile | None], is_secret: IsSecret
) -> AsyncIterator[list[str]]:
    """Each has `real`, a link to the folder that it covers, and `changes` and `work`."""

    def make(folder: str) -> list[str]:
        roots = outermost(filter(os.path.isdir, writable))
        layers = [f"{folder}/{number}" for number in range(len(roots))]
        for layer, root in zip(layers, roots, strict=True):
            os.makedirs(f"{layer}/work")
            os.mkdir(f"{layer}/changes")
            os.symlink(root, f"{layer}/real")
            _fill(f"{layer}/changes", root, files, is_secret)
        return layers

    async with temporary_folder("layers-", place) as folder:
        yield await trio.to_thread.run_sync(make, folder)


def _fill(
    top: str, root: str, files: Mapping[str, EarlierFile | None], is_secret: IsSecret
) -> None:
    no_folders: set[str] = set()  # nothing may be made through a link
    for path, file in sorted(files.items(), key=lambda item: item[0]):
        if path == root or not is_within(path, root) or no_folders.intersection(parents(path)):
            continue
        target = top + path.removeprefix(root)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        if file and stat.S_ISDIR(file.mode):
            os.makedirs(target, exist_ok=True)
            continue
        no_folders.add(path)
        if not file:
            os.mknod(target, stat.S_IFCHR, 0)  # to overlayfs, the mark of a deleted file
        elif stat.S_ISLNK(file.mode):
            os.symlink(file.content, target)
        else:
            with open(target, "xb") as written:
                # The plan hides only the secrets that exist now.
                written.write(MASK_TEXT.encode() if is_secret(path, file.content) else file.content)
            os.chmod(target, file.mode & 0o777)
            os.utime(target, (fresh := _fresh_time(path), fresh))


def _fresh_time(path: str) -> float:
    """Later than all that was built from the file, and in another second, as bytecode needs."""
    now = time.time()
    try:
        return max(now, int(os.stat(path).st_mtime) + 1)
    except OSError:
        return int(now) + 1
