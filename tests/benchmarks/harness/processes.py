"""Starting a contender, weighing it, and leaving nothing of it behind."""

import contextlib
import os
import re
import signal
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any


@contextlib.contextmanager
def running(
    command: list[str], seconds: float, **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """A process whose group is killed after `seconds`, or on leaving."""
    with subprocess.Popen(command, start_new_session=True, **options) as process:

        def kill() -> None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)

        # Popen.wait with a timeout polls, which would blur the time of exit.
        timer = threading.Timer(seconds, kill)
        timer.start()
        try:
            yield process
        finally:
            timer.cancel()
            kill()


def peak_bytes(pid: int) -> int | None:
    """The peak resident sizes of a live process and its descendants, added up. Linux only.

    The figure from wait4 would not do: it starts at the size of the process that forked it.
    """
    if not Path("/proc/self/status").exists():
        return None
    total = 0
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
        total = int(peak[1]) * 1024 if peak else 0
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(peak_bytes(int(child)) or 0 for child in children.read_text().split())
    return total
