"""Taking back exchanges and the file changes that they made, and bringing them back."""

import importlib
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import trio

from oven_app.commands import Redo, Reply, Undo
from oven_app.extensions.api import ExtensionApi
from oven_app.features.undo.keeper import Keeper
from oven_app.features.undo.records import Limits

_FLAGS = "[--keep|--force]"


def register(api: ExtensionApi) -> None:
    keeper = api.shared("undo", lambda: Keeper(api))
    keeper.limits = api.config.read(Limits)
    api.judge(keeper.judge, order=-50)
    api.wrap_call(keeper.bracket)
    api.after_turn(lambda _: keeper.reconsider())
    api.on_history(lambda _: keeper.release(keep=api.session))
    api.on_close(keeper.release, lasting=True)

    async def run(name: str, arguments: str) -> Reply:
        module = await trio.to_thread.run_sync(importlib.import_module, f"{__name__}.commands")
        reply: Reply = await getattr(module.Commands(api, keeper), name)(arguments)
        return reply

    def add(name: str, description: str, usage: str, *, exclusive: bool = True) -> None:
        handler: Callable[[str], Awaitable[Any]] = partial(run, name)
        api.add_slash_command(name, description, handler, usage=usage, exclusive=exclusive)

    api.add_command(Undo, lambda undo: run("undo", "--preview" * undo.preview), exclusive=True)
    api.add_command(Redo, lambda _: run("redo", ""), exclusive=True)
    add("undo", "Take back the last exchange and its file changes", _FLAGS)
    add("redo", "Bring back what was undone", _FLAGS)
    add("rewind", "Go back to an earlier prompt", "[number] [both|code|conversation]")
    add("diff", "Show what this session changed", "", exclusive=False)
