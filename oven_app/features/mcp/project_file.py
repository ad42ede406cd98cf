"""A project's `.mcp.json`, which other programs read too."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from oven.host import Host
from oven_app import ConfigError
from oven_app.storage.files import decode_text

TABLE = "mcpServers"


async def read_servers(host: Host, path: str) -> dict[str, Any]:
    return _parse(await host.read(path), path)[1]


async def edit_servers(host: Host, path: Path, change: Callable[[dict[str, Any]], object]) -> None:
    data = await host.read(str(path)) if await host.stat(str(path)) else b""
    document, servers = _parse(data, str(path))
    change(servers)
    text = json.dumps(document, indent=2, ensure_ascii=False)
    await host.write(str(path), f"{text}\n".encode(errors="backslashreplace"))


def _parse(data: bytes, path: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The document, and the table of servers inside it."""
    try:
        document = json.loads(decode_text(data).strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid JSON in UTF-8: {error}.") from None
    if isinstance(document, dict):
        if not document.keys() - {"$schema"}:
            document[TABLE] = {}
        for key, servers in document.items():
            if key.lower() in (TABLE.lower(), "servers") and isinstance(servers, dict):
                return document, servers
    raise ConfigError(f'{path} must have the form {{"{TABLE}": {{"NAME": {{...}}}}}}.')
