"""Taking back the last exchange, and bringing it back."""

from oven_app.commands import Redo, Reply, Undo
from oven_app.errors import CommandError
from oven_app.extensions.api import ExtensionApi


def register(api: ExtensionApi) -> None:
    async def undo(command: Undo) -> Reply:
        session = api.session
        if not session.timeline.prompts():
            await session.load_all_files()
        if not (prompts := session.timeline.prompts()):
            raise CommandError("There is nothing to undo.")
        entry, prompt = prompts[-1]
        if command.preview:
            return Reply("Takes back the last exchange.")
        session.rewind(entry.n)
        await api.history_changed("undo")
        return Reply("Took back the last exchange.", draft=prompt.typed)

    async def redo(_: Redo) -> Reply:
        if not api.session.timeline.undone:
            raise CommandError("There is nothing to redo.")
        api.session.restore()
        await api.history_changed("redo")
        return Reply("Brought the exchange back.")

    api.add_command(Undo, undo, exclusive=True)
    api.add_command(Redo, redo, exclusive=True)
    api.add_slash_command("undo", "Take back the last exchange", lambda _: Undo())
    api.add_slash_command("redo", "Bring back what was undone", lambda _: Redo())
