"""Facts that are slow to find out. Losing one only costs the time to find it again."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import trio

from oven import jsontext
from oven.host.thread_batch import run_batched
from oven_app.storage.files import write_atomically


async def recall(home: Path, *key: str) -> dict[str, Any] | None:
    with suppress(OSError, ValueError):
        if isinstance(fact := jsontext.loads(await run_batched(_path(home, key).read_bytes)), dict):
            return fact
    return None


async def remember(home: Path, fact: dict[str, Any], *key: str) -> None:
    with suppress(OSError):
        await trio.to_thread.run_sync(write_atomically, _path(home, key), jsontext.dumps(fact))


def _path(home: Path, key: tuple[str, ...]) -> Path:
    name = hashlib.sha256(jsontext.dumps(key)).hexdigest()[:24]
    return home / "cache" / "facts" / f"{name}.json"
