"""`/extensions` lists what was found, and `/reload` reads it all again in the same conversation."""

from oven_app.commands import ListExtensions
from oven_app.errors import ConfigError
from oven_app.extensions.api import ExtensionApi
from oven_app.extensions.loader import Loader
from oven_app.replies import Reply


def register(api: ExtensionApi, loader: Loader) -> None:
    def running() -> set[str]:
        return {extension.source.name for extension in loader.found if extension.api}

    async def reload(_: str) -> Reply:
        before = running()
        try:
            await loader.reload()
        except ConfigError as error:
            raise ConfigError(f"Nothing was reloaded. {error}") from None
        data = {
            "loaded": [extension.source.name for extension in loader.found if extension.is_new],
            "removed": sorted(before - running()),
            "failed": [extension.source.name for extension in loader.found if extension.problem],
        }
        news = (f" {what.title()}: {', '.join(names)}." for what, names in data.items() if names)
        return Reply(f"Reloaded.{''.join(news)}", data=data)

    def show(_: object) -> Reply:
        records = [loader.describe(extension) for extension in loader.found]
        lines, others = [], list(records)
        for origin, title in (("core", "Core"), ("built-in", "Built in")):
            plain = [r for r in records if (r["origin"], r["status"]) == (origin, "loaded")]
            lines.append(f"{title}: {', '.join(record['name'] for record in plain)}")
            others = [record for record in others if record not in plain]
        for record in others:
            lines.append("{name} ({origin}): {status}  {place}".format_map(record).strip())
            added = [*record["tools"], *(f"/{name}" for name in record["slash_commands"])]
            lines += (f"  {detail}" for detail in (", ".join(added), record["problem"]) if detail)
        lines.append(f"Add your own in {api.config.home / 'extensions'}; see /docs extensions.")
        return Reply("\n".join(lines), data=records)

    description = "Read settings, extensions, skills and instructions again"
    api.add_slash_command("reload", description, reload, exclusive=True)
    api.add_slash_command("extensions", "List the features and extensions", show)
    api.add_command(ListExtensions, show)
