"""The two tools that the agent libraries are given."""

import subprocess
from pathlib import Path


async def read(path: str) -> str:
    """Read a file."""
    # Async, so that the library spends no time on a thread hop.
    return Path(path).read_text()


def bash(command: str) -> str:
    """Run a shell command."""
    both = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(command, shell=True, text=True, **both).stdout
