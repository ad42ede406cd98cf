"""The UI's life: draw the prompt, load and connect the rest, run, and say how to resume."""

import asyncio
import signal
from collections.abc import Callable
from typing import TYPE_CHECKING

from oven.lazy import lazy
from oven_tui.exits import Exit, end_of_start_up, say
from oven_tui.ui.composer import Composer
from oven_tui.ui.render import notes
from oven_tui.ui.terminal import Terminal

if TYPE_CHECKING:
    from oven_tui.ui import assembly
    from oven_tui.ui import client as client_module
    from oven_tui.ui.client import Client
    from oven_tui.ui.connection import Connection
else:
    assembly = lazy("oven_tui.ui.assembly")
    client_module = lazy("oven_tui.ui.client")

STOP_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


def start(connect: "Callable[[], Connection]", first_line: str) -> int:
    return asyncio.run(_live(connect, first_line))


async def _live(connect: "Callable[[], Connection]", first_line: str) -> int:
    composer = Composer()
    terminal = Terminal(composer.field)
    loop = asyncio.get_running_loop()
    for number in STOP_SIGNALS:
        loop.add_signal_handler(number, terminal.quit, Exit.CANCELLED)

    def report(error: Exception) -> None:
        terminal.scrollback.print(notes.unshowable(error, terminal.width))

    def load() -> "Client":
        assembly.assemble  # noqa: B018  imports it on this thread
        return client_module.Client(connect(), report)

    # Neither task gets to run before the terminal's first wait, by when the prompt is drawn.
    loading = asyncio.create_task(asyncio.to_thread(load))

    async def converse() -> None:
        client = await asyncio.shield(loading)
        await client.open()
        await assembly.assemble(terminal, composer, client, first_line)
        end_of_start_up()
        await client.follow()
        terminal.quit()

    try:
        return await terminal.run(converse())
    finally:
        client = await loading
        await client.close()
        if hint := client.how_to_resume():
            say(hint)
