"""`/extensions`: what was found, where, and what became of it."""

from typing import Any

from oven_app.commands import Reply
from oven_app.extensions.api import ExtensionApi
from oven_app.extensions.loader import Extension


async def show(api: ExtensionApi, _: str) -> Reply:
    records = [_record(api, extension) for extension in api.extensions.found]
    plain = [r for r in records if (r["origin"], r["status"]) == ("built-in", "loaded")]
    lines = [f"Built in: {', '.join(record['name'] for record in plain)}"]
    for record in records:
        if record not in plain:
            lines.append("{name} ({origin}): {status}  {place}".format_map(record).strip())
            added = [*record["tools"], *(f"/{name}" for name in record["slash_commands"])]
            lines += (f"  {detail}" for detail in (", ".join(added), record["problem"]) if detail)
    lines.append(f"Add your own in {api.config.home / 'extensions'}; see /docs extensions.")
    return Reply("\n".join(lines), data=records)


def _record(api: ExtensionApi, extension: Extension) -> dict[str, Any]:
    source, registry, owner = extension.source, api.registry, extension.version
    tools = registry.tools.owned_by(owner) + registry.deferred_tools.owned_by(owner)
    return {
        "name": source.name,
        "origin": source.origin,
        "place": source.place,
        "status": extension.status,
        "problem": extension.problem,
        "tools": list(dict.fromkeys(tool.name for tool in tools)),  # one may be both
        "slash_commands": [command.name for command in registry.slash_commands.owned_by(owner)],
    }
