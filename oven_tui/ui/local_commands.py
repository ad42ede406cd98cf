"""`/copy`, `/exit`, and a `/help` that lists them beside the app's commands."""

import asyncio
import base64
import os
import shutil
import subprocess
from contextlib import suppress

from oven.wording import count
from oven_app import AssistantMessage, CommandError, GetHistory, Reply
from oven_tui.ui.client import Client
from oven_tui.ui.render import notes
from oven_tui.ui.submission import LocalCommand, Submission
from oven_tui.ui.terminal import Terminal

COPY_SECONDS = 3
# Each program, after the variable that shows that it has a clipboard to talk to.
CLIPBOARD_PROGRAMS = (
    ("", ["pbcopy"]),
    ("WAYLAND_DISPLAY", ["wl-copy"]),
    ("DISPLAY", ["xclip", "-selection", "clipboard"]),
    ("DISPLAY", ["xsel", "--clipboard", "--input"]),
    ("TMUX", ["tmux", "load-buffer", "-w", "-"]),
)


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
        if await asyncio.to_thread(_copy_with_program, data):
            return Reply(f"Copied the last answer ({size}).")
        return Reply(f"Asked the terminal to copy the last answer ({size}).")

    async def leave() -> Reply:
        terminal.quit()
        return Reply()

    submission.local_commands.update(
        help=LocalCommand("List the commands", show_help),
        copy=LocalCommand("Copy the last answer", copy),
        exit=LocalCommand("Leave oven", leave),
    )


def _copy_with_program(data: bytes) -> bool:
    for variable, argv in CLIPBOARD_PROGRAMS:
        if (not variable or os.environ.get(variable)) and shutil.which(argv[0]):
            with suppress(OSError, subprocess.SubprocessError):
                quiet = subprocess.DEVNULL
                subprocess.run(
                    argv, input=data, stdout=quiet, stderr=quiet, timeout=COPY_SECONDS, check=True
                )
                return True
    return False
