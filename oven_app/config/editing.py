"""Changing a settings file: locked, atomic, and with its comments and unknown keys kept."""

from collections.abc import Callable, MutableMapping
from pathlib import Path
from typing import Any

import trio

from oven.host.locks import locked
from oven.libraries import tomlkit
from oven_app.errors import ConfigError
from oven_app.storage.files import make_private_folder, write_atomically

Change = Callable[[MutableMapping[str, Any]], object]


async def edit_settings(path: Path, change: Change) -> None:
    """`change` runs on a worker thread, on what the file holds once the lock is taken."""
    await trio.to_thread.run_sync(_edit, path, change)


def _edit(path: Path, change: Change) -> None:
    make_private_folder(path.parent)
    with locked(path.with_name(f".{path.name}.lock"), wait=True):
        try:
            document = tomlkit.parse(path.read_bytes().decode("utf-8-sig") if path.exists() else "")
        except ValueError as error:
            raise ConfigError(f"{path} was left as it is. Mend it first: {error}.") from None
        change(document)
        write_atomically(path, tomlkit.dumps(document).encode())
