"""Refusing to save an edit over what somebody else saved after the file was read.

Editors take no lock, and that of a suspended oven is given up on, so the lock is not enough.
A file of this machine is known by its status. A distant host keeps what it has read, and has that
compared on its side.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from oven.errors import ToolError

_Stamp = tuple[int, int, int] | None
Contents = dict[str, bytes | None]  # by path; None stands for no file


class _Expected(NamedTuple):
    stamps: dict[str, _Stamp]
    contents: dict[object, Contents]  # by host


# Variables, as the check belongs right before the rename, below any wrappers of the host.
_expected = ContextVar[_Expected | None]("oven.expected", default=None)
_being_removed = ContextVar("oven.being_removed", default="")


class ChangedMeanwhile(ToolError):
    pass


def changed_meanwhile(path: str) -> ChangedMeanwhile:
    return ChangedMeanwhile(
        f"Someone else changed {path} during this edit, and their version stays. Read it again."
    )


@contextmanager
def expecting_unchanged(local_paths: Iterable[str]) -> Iterator[None]:
    """Around the reads and writes of one edit. The files given are expected as they are now."""
    token = _expected.set(_Expected({path: _stamp(path) for path in local_paths}, {}))
    try:
        yield
    finally:
        _expected.reset(token)


def expected_contents(host: object) -> Contents:
    """For a distant host to fill in and go by. Outside an edit, nothing is kept."""
    return expected.contents.setdefault(host, {}) if (expected := _expected.get()) else {}


@contextmanager
def removing(path: str) -> Iterator[None]:
    """Around a command that takes the file away, which must not run if the file has changed."""
    check_unchanged(path)
    token = _being_removed.set(path)
    try:
        yield
    finally:
        _being_removed.reset(token)


def being_removed() -> str:
    return _being_removed.get()


def check_unchanged(path: str) -> None:
    expected = _expected.get()
    if expected and path in expected.stamps and expected.stamps[path] != _stamp(path):
        raise changed_meanwhile(path)


def note_own_write(path: str) -> None:
    if (expected := _expected.get()) and path in expected.stamps:
        expected.stamps[path] = _stamp(path)


def _stamp(path: str) -> _Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
