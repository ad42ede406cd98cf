"""Reading all files under a path, through links, within limits."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from oven import OvenError
from oven.host import Host

MAX_ENTRIES = 5_000
MAX_BYTES = 50_000_000


class File(NamedTuple):
    data: bytes
    target: str  # its path with links resolved


async def read_tree(
    host: Host, root: Path, wanted: Callable[[Path], bool] = lambda path: True
) -> dict[Path, File]:
    """`root` is a file, a folder or nothing. Bytecode and git's own files are left out."""
    files: dict[Path, File] = {}
    waiting: list[tuple[Path, tuple[str, ...]]] = [(root, ())]
    entries = size = 0
    while waiting:
        path, parents = waiting.pop()
        if not (info := await host.stat(str(path))):
            continue
        target = await host.resolve(str(path))
        if info.kind == "folder" and target not in parents:
            names = set(await host.list_folder(target)) - {"__pycache__", ".git", ".DS_Store"}
            entries += len(names)
            waiting += [(path / name, (*parents, target)) for name in names]
        elif info.kind == "file" and wanted(path):
            files[path] = File(await host.read(target, size=MAX_BYTES + 1 - size), target)
            size += len(files[path].data)
        if entries > MAX_ENTRIES or size > MAX_BYTES:
            raise OvenError(
                f"{root} holds over {MAX_ENTRIES:,} files or {MAX_BYTES:,} bytes. "
                "Move what oven does not need out of it."
            )
    return dict(sorted(files.items()))
