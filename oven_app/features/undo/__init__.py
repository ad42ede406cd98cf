"""Taking back exchanges and the file changes that they made, and bringing them back."""

from functools import partial
from typing import TYPE_CHECKING

from oven.lazy import lazy, loaded
from oven_app.commands import Redo, Reply, Undo
from oven_app.extensions.api import ExtensionApi
from oven_app.extensions.services import UndoCoverage
from oven_app.features.undo.hooks import UndoHooks
from oven_app.features.undo.records import Limits
from oven_app.stages import Judge

if TYPE_CHECKING:
    from oven_app.features.undo import commands
else:
    commands = lazy("oven_app.features.undo.commands")

_FLAGS = "[--keep|--force]"


def register(api: ExtensionApi) -> None:
    hooks = api.shared("undo", lambda: UndoHooks(api))
    hooks.limits = api.config.read(Limits)
    api.provide(UndoCoverage(lambda: hooks.current().left_out()))
    api.judge(hooks.judge, stage=Judge.UNDO)
    api.wrap_call(hooks.record_call)
    api.after_turn(lambda _: hooks.forget_obstacles())
    api.on_history(lambda _: hooks.release(keep=api.session))
    api.on_close(hooks.release, lasting=True)

    async def run(name: str, asked: Undo | Redo | str) -> Reply:
        await loaded(commands)
        reply: Reply = await getattr(commands.Commands(api, hooks), name)(asked)
        return reply

    undo, redo, rewind, diff = (partial(run, name) for name in ("undo", "redo", "rewind", "diff"))
    api.add_command(Undo, undo, exclusive=True)
    api.add_command(Redo, redo, exclusive=True)
    add = partial(api.add_slash_command, exclusive=True)
    add("undo", "Take back the last exchange and its file changes", undo, usage=_FLAGS)
    add("redo", "Bring back what was undone", redo, usage=_FLAGS)
    add("rewind", "Go back to an earlier prompt", rewind, usage="[number] [both|code|conversation]")
    api.add_slash_command("diff", "Show what this session changed", diff)
