"""What a project's own files may decide. A fresh clone can come from anyone."""

from pathlib import Path
from typing import Any

from oven.host import Host

# These can neither run code, widen rights, hide output nor redirect a key.
_HARMLESS_KEYS = {"mode", "max_steps", "deny", "ask"}


async def vet_project_settings(
    host: Host, home: Path, workspace: Path, values: dict[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    """The settings that take effect, and a warning about the others."""
    kept = {key: value for key, value in values.items() if key in _HARMLESS_KEYS}
    if str(kept.get("mode")).lower() in ("auto", "agent"):
        del kept["mode"]
    ignored = ", ".join(sorted(values.keys() - kept.keys()))
    warning = f"Ignored in .oven/config.toml: {ignored}. Set them in {home}/config.toml."
    return kept, [warning] if ignored else []
