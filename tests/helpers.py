"""Small things that many tests need."""

import os
import subprocess
import sys
import time
from pathlib import Path

from oven import ToolResult

OVEN = str(Path(sys.executable).with_name("oven"))


def run_oven(*arguments, env=None, **options):
    """Run the real program to its end. `env` adds to the test's clean environment."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    environment = {**os.environ, **(env or {})}
    return subprocess.run(
        [OVEN, *arguments], env=environment, capture_output=True, text=True, timeout=120, **options
    )


def start_oven(*arguments, env=None, **options):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    environment = {**os.environ, **(env or {})}
    return subprocess.Popen([OVEN, *arguments], env=environment, text=True, **pipes | options)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def results(request):
    """The tool results in a request to a `ScriptedProvider`."""
    return [message for message in request.messages if isinstance(message, ToolResult)]


async def until(app, condition):
    """The first state of the app that meets the condition."""
    async for state in app.watch():
        if condition(state):
            return state
    raise AssertionError("the app closed first")


def eventually(condition, seconds=60):
    """Wait for something that happens in another process."""
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.01)
    return outcome
