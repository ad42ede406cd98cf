"""Finding slash commands: `/help` and completion."""

from oven.wording import table
from oven_app.commands import Complete
from oven_app.extensions.api import ExtensionApi
from oven_app.extensions.services import Catalog, Completer
from oven_app.replies import Choice, Reply
from oven_app.runtime.registry import resolved


def register(api: ExtensionApi) -> None:
    def commands(prefix: str = "") -> tuple[Choice, ...]:
        return tuple(
            Choice(f"/{name} {command.usage}".strip(), f"/{name}", command.description)
            for name, command in sorted(api.service(Catalog).slash_commands().items())
            if name.startswith(prefix)
        )

    def show_help(_: str) -> Reply:
        listed = commands()
        return Reply(table((choice.label, choice.description) for choice in listed), data=listed)

    async def complete(request: Complete) -> Reply:
        for completer in api.services(Completer):
            if (choices := await completer.complete(request.line)) is not None:
                return Reply(choices=choices)
        if not request.line.startswith("/"):
            return Reply()
        name, space, arguments = request.line[1:].partition(" ")
        if not space:
            return Reply(choices=commands(name.lower()))
        command = api.service(Catalog).slash_commands().get(name.lower())
        if not command or not command.complete:
            return Reply()
        return Reply(choices=tuple(await resolved(command.complete(arguments.lstrip()))))

    api.add_slash_command("help", "List the commands", show_help)
    api.add_command(Complete, complete)
