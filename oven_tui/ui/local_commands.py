"""`/copy`, `/exit`, and a `/help` that lists them beside the app's commands."""

import asyncio
import base64

from oven.wording import count
from oven_app import AssistantMessage, CommandError, GetHistory, Reply
from oven_tui.ui import clipboard
from oven_tui.ui.client import Client
from oven_tui.ui.render import notes
from oven_tui.ui.submission import LocalCommand, Submission
from oven_tui.ui.terminal import Terminal


def add_local_commands(terminal: Terminal, client: Client, submission: Submission) -> None:
    async def show_help() -> Reply:
        choices = await submission.completions("/")
        rows = [(choice.label, choice.description) for choice in choices]
        keys = notes.hint("Type ? in the empty composer for the keys.", terminal.width)
        terminal.scrollback.print([*notes.columns(rows, terminal.width), [], *keys])
        return Reply()

    async def copy() -> Reply:
        messages = reversed(await client.send(GetHistory()))
        replies = (message.text for message in messages if isinstance(message, AssistantMessage))
        if not (text := next(filter(None, replies), "")):
            raise CommandError("There is no answer to copy yet.")
        data, size = text.encode(errors="replace"), count(len(text.splitlines()), "line")
        # Asking the terminal itself also works over SSH, but it never says whether it obeyed.
        terminal.app.output.write_raw(f"\x1b]52;c;{base64.b64encode(data).decode()}\x07")
        if await asyncio.to_thread(clipboard.copy, data):
            return Reply(f"Copied the last answer ({size}).")
        return Reply(f"Asked the terminal to copy the last answer ({size}).")

    async def leave() -> Reply:
        terminal.quit()
        return Reply()

    submission.local_commands.update(
        help=LocalCommand("List the commands", show_help),
        copy=LocalCommand("Copy the last answer", copy),
        exit=LocalCommand("Leave oven", leave),
        quit=LocalCommand("The same as /exit", leave),
    )
