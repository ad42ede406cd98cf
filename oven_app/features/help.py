"""Finding slash commands: `/help` and completion."""

from oven.wording import table
from oven_app.commands import Choice, Complete, Reply
from oven_app.extensions.api import ExtensionApi
from oven_app.extensions.containment import resolved
from oven_app.features.mentions import CompleteMention, half_typed


def register(api: ExtensionApi) -> None:
    def commands(prefix: str = "") -> tuple[Choice, ...]:
        return tuple(
            Choice(f"/{name} {command.usage}".strip(), f"/{name}", command.description)
            for name, command in sorted(api.registry.slash_commands_by_name().items())
            if name.startswith(prefix)
        )

    def show_help(_: str) -> Reply:
        listed = commands()
        return Reply(table((choice.label, choice.description) for choice in listed), data=listed)

    async def complete(request: Complete) -> Reply | CompleteMention:
        if half_typed(request.line):
            return CompleteMention(request.line)
        if not request.line.startswith("/"):
            return Reply()
        name, space, arguments = request.line[1:].partition(" ")
        if not space:
            return Reply(choices=commands(name.lower()))
        command = api.registry.slash_commands_by_name().get(name.lower())
        if not command or not command.complete:
            return Reply()
        return Reply(choices=tuple(await resolved(command.complete(arguments.lstrip()))))

    api.add_slash_command("help", "List the commands", show_help)
    api.add_command(Complete, complete)
