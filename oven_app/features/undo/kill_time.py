"""When steps began and when oven was killed, by the clock that dates the files."""

import os
import subprocess
from pathlib import Path

from oven.host.forks import keep_from_forks
from oven_app.storage.files import open_private


class KillTimeRecorder:
    """A shell that sleeps on a pipe from oven. When the pipe breaks, it writes to a file."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / "killed"
        self._start = folder / "started"
        self._process: subprocess.Popen[bytes] | None = None

    def mark_start(self) -> int:
        self._start.touch(0o600)
        return self.marked_start()

    def marked_start(self) -> int:
        return self._start.stat().st_mtime_ns if self._start.exists() else 0

    def killed_at(self) -> int:
        """In the file system's nanoseconds; 0 if unknown, as after a loss of power."""
        try:
            info = self._file.stat()
        except FileNotFoundError:
            return 0
        return info.st_mtime_ns if info.st_size else 0

    def start(self) -> None:
        if self._process:
            return
        with open(open_private(self._file, os.O_WRONLY | os.O_TRUNC), "wb") as output:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", "read line; echo"],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={},
                start_new_session=True,
            )
        assert self._process.stdin
        keep_from_forks(self._process.stdin)

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            process.communicate()
