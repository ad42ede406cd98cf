"""Taking back exchanges and the file changes that they made, and bringing them back."""

from functools import partial
from typing import TYPE_CHECKING

from oven.lazy import lazy, loaded
from oven_app.commands import Recover, Redo, Undo
from oven_app.extensions.api import ExtensionApi
from oven_app.extensions.services import ChangedFiles, UndoCoverage
from oven_app.features.undo.hooks import UndoHooks
from oven_app.features.undo.records import Limits
from oven_app.replies import Reply
from oven_app.stages import Judge

if TYPE_CHECKING:
    from oven_app.features.undo import changed_files, commands
else:
    changed_files = lazy("oven_app.features.undo.changed_files")
    commands = lazy("oven_app.features.undo.commands")

_FLAGS = "[--keep|--force]"


def register(api: ExtensionApi) -> None:
    hooks = api.shared("undo", lambda: UndoHooks(api))
    hooks.limits = api.config.read(Limits)
    api.provide(
        UndoCoverage(
            lambda: hooks.current().left_out(), lambda path: hooks.current().is_disposable(path)
        )
    )
    api.provide(
        ChangedFiles(
            lambda: changed_files.in_step(api.session, hooks),
            lambda: changed_files.in_turn(api.session, hooks),
            lambda version: changed_files.content(version, hooks),
        )
    )
    api.judge(hooks.judge, stage=Judge.UNDO)
    api.wrap_call(hooks.record_call)
    api.after_turn(lambda _: hooks.end_turn())
    api.on_history(lambda _: hooks.release(keep=api.session))
    api.on_close(hooks.release, lasting=True)

    async def run(name: str, asked: Undo | Redo | Recover | str) -> Reply:
        await loaded(commands)
        return await commands.Commands(api, hooks).run(name, asked)

    undo, redo, rewind, recover, diff = (
        partial(run, name) for name in ("undo", "redo", "rewind", "recover", "diff")
    )
    api.add_command(Undo, undo, exclusive=True)
    api.add_command(Redo, redo, exclusive=True)
    api.add_command(Recover, recover, exclusive=True)
    add = partial(api.add_slash_command, exclusive=True)
    add("undo", "Take back the last exchange and its file changes", undo, usage=_FLAGS)
    add("redo", "Bring back what was undone", redo, usage=_FLAGS)
    add("rewind", "Go back to an earlier prompt", rewind, usage="[number] [both|code|conversation]")
    add("recover", "Bring back files that an undo replaced", recover, usage="[number] [paths]")
    api.add_slash_command("diff", "Show what this session changed", diff)
