"""`/reload`: settings, extensions, skills and instructions anew, in the same conversation."""

from oven_app.commands import Reply
from oven_app.errors import ConfigError
from oven_app.extensions.api import ExtensionApi


def register(api: ExtensionApi) -> None:
    async def reload(_: str) -> Reply:
        before = _running(api)
        try:
            await api.extensions.reload()
        except ConfigError as error:
            raise ConfigError(f"Nothing was reloaded. {error}") from None
        found = api.extensions.found
        data = {
            "loaded": [extension.source.name for extension in found if extension.is_new],
            "removed": sorted(before - _running(api)),
            "failed": [extension.source.name for extension in found if extension.problem],
        }
        news = (f" {what.title()}: {', '.join(names)}." for what, names in data.items() if names)
        return Reply(f"Reloaded.{''.join(news)}", data=data)

    description = "Read settings, extensions, skills and instructions again"
    api.add_slash_command("reload", description, reload, exclusive=True)


def _running(api: ExtensionApi) -> set[str]:
    return {extension.source.name for extension in api.extensions.found if extension.api}
