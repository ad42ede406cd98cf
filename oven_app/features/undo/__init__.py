"""Taking back exchanges and the file changes that they made, and bringing them back."""

from functools import partial
from typing import TYPE_CHECKING

from oven_app.commands import Redo, Reply, Undo
from oven_app.extensions.api import ExtensionApi
from oven_app.features import preload
from oven_app.features.undo.keeper import Keeper
from oven_app.features.undo.records import Limits

if TYPE_CHECKING:
    from oven_app.features.undo.commands import Commands

_FLAGS = "[--keep|--force]"


def register(api: ExtensionApi) -> None:
    keeper = api.shared("undo", lambda: Keeper(api))
    keeper.limits = api.config.read(Limits)
    api.judge(keeper.judge, order=-50)
    api.wrap_call(keeper.bracket)
    api.after_turn(lambda _: keeper.reconsider())
    api.on_history(lambda _: keeper.release(keep=api.session))
    api.on_close(keeper.release, lasting=True)

    async def commands() -> "Commands":
        await preload(f"{__name__}.commands")
        from oven_app.features.undo.commands import Commands

        return Commands(api, keeper)

    async def undo(arguments: str) -> Reply:
        return await (await commands()).undo(arguments)

    async def redo(arguments: str) -> Reply:
        return await (await commands()).redo(arguments)

    async def rewind(arguments: str) -> Reply:
        return await (await commands()).rewind(arguments)

    async def diff(arguments: str) -> Reply:
        return await (await commands()).diff(arguments)

    api.add_command(Undo, lambda asked: undo("--preview" if asked.preview else ""), exclusive=True)
    api.add_command(Redo, lambda _: redo(""), exclusive=True)
    add = partial(api.add_slash_command, exclusive=True)
    add("undo", "Take back the last exchange and its file changes", undo, usage=_FLAGS)
    add("redo", "Bring back what was undone", redo, usage=_FLAGS)
    add("rewind", "Go back to an earlier prompt", rewind, usage="[number] [both|code|conversation]")
    api.add_slash_command("diff", "Show what this session changed", diff)
