"""Taking back exchanges and the file changes that they made, and bringing them back."""

from functools import partial
from typing import TYPE_CHECKING

from oven.lazy import lazy, loaded
from oven_app.commands import Redo, Reply, Undo
from oven_app.extensions.api import ExtensionApi
from oven_app.extensions.services import UndoCoverage
from oven_app.features.undo.keeper import Keeper
from oven_app.features.undo.records import Limits
from oven_app.stages import Judge

if TYPE_CHECKING:
    from oven_app.features.undo import commands
else:
    commands = lazy("oven_app.features.undo.commands")

_FLAGS = "[--keep|--force]"


def register(api: ExtensionApi) -> None:
    keeper = api.shared("undo", lambda: Keeper(api))
    keeper.limits = api.config.read(Limits)
    api.provide(UndoCoverage(lambda: keeper.snapshots().left_out()))
    api.judge(keeper.judge, stage=Judge.UNDO)
    api.wrap_call(keeper.bracket)
    api.after_turn(lambda _: keeper.reconsider())
    api.on_history(lambda _: keeper.release(keep=api.session))
    api.on_close(keeper.release, lasting=True)

    async def handlers() -> "commands.Commands":
        await loaded(commands)
        return commands.Commands(api, keeper)

    async def undo(arguments: str) -> Reply:
        return await (await handlers()).undo(arguments)

    async def redo(arguments: str) -> Reply:
        return await (await handlers()).redo(arguments)

    async def rewind(arguments: str) -> Reply:
        return await (await handlers()).rewind(arguments)

    async def diff(arguments: str) -> Reply:
        return await (await handlers()).diff(arguments)

    api.add_command(Undo, lambda asked: undo("--preview" if asked.preview else ""), exclusive=True)
    api.add_command(Redo, lambda _: redo(""), exclusive=True)
    add = partial(api.add_slash_command, exclusive=True)
    add("undo", "Take back the last exchange and its file changes", undo, usage=_FLAGS)
    add("redo", "Bring back what was undone", redo, usage=_FLAGS)
    add("rewind", "Go back to an earlier prompt", rewind, usage="[number] [both|code|conversation]")
    api.add_slash_command("diff", "Show what this session changed", diff)
