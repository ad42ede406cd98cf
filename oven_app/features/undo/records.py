"""What undo reads from the settings and saves in the session file."""

import os
from typing import Literal

from attrs import field

from oven.frozen import frozen
from oven_app.config.settings import positive
from oven_app.sessions.records import Record

MB = 1_000_000


@frozen
class Limits:
    undo_max_files: int = field(default=100_000, validator=positive)
    undo_max_file_mb: float = field(default=20, validator=positive)
    undo_max_mb: float = field(default=1_000, validator=positive)
    undo_max_seconds: float = field(default=10, validator=positive)


@frozen
class Checkpoint(Record):
    """Files may change from here on. The changes are in the session's store under `step`."""

    rewinds = True
    step: str
    workspace: str
    gap: str = ""  # why there is no snapshot


@frozen
class Reversal(Record):
    """Undo or redo changed files, as `step`.

    An "undo" ends the entries that it took back. One is also saved before the files change, and
    stays the last if the work is cut short.
    """

    rewinds = True
    step: str
    workspace: str
    kind: Literal["undo", "code", "code redo"]


def new_step() -> str:
    return os.urandom(6).hex()
