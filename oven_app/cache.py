"""Facts that are slow to find out. Losing one only costs the time to find it again."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import trio

from oven import jsontext
from oven_app.extensions.api import ExtensionApi
from oven_app.files import write_atomically


async def recall(api: ExtensionApi, *key: str) -> dict[str, Any] | None:
    with suppress(OSError, ValueError):
        if isinstance(fact := jsontext.loads(await api.host.read(str(_path(api, key)))), dict):
            return fact
    return None


async def remember(api: ExtensionApi, fact: dict[str, Any], *key: str) -> None:
    with suppress(OSError):
        await trio.to_thread.run_sync(write_atomically, _path(api, key), jsontext.dumps(fact))


def _path(api: ExtensionApi, key: tuple[str, ...]) -> Path:
    name = hashlib.sha256(jsontext.dumps(key)).hexdigest()[:24]
    return api.config.home / "cache" / "facts" / f"{name}.json"
