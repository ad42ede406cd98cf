"""What a host must offer. Paths are absolute; failures are `OSError`s."""

import errno
import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, Literal, NamedTuple, Protocol

from trio.abc import ReceiveStream, SendStream


class FileInfo(NamedTuple):
    kind: Literal["file", "folder", "special"]
    size: int


class Process(Protocol):
    async def read(self) -> bytes:
        """The next piece of output and errors, interleaved. Empty once the process has exited.

        A descendant that still holds the pipe does not delay the end.
        """

    async def wait(self) -> int:
        """The exit code; 128 plus the number of the signal, if one ended the process."""

    async def follow(self) -> bool:
        """Once the process has exited: whether it left descendants running.

        If so, they take its place: `read` and `wait` end when the last of them does, and leaving
        early ends them. Descendants that nobody follows run until the host closes.
        """


class Talk(NamedTuple):
    process: Process
    input: SendStream  # closing it ends the process's input
    replies: ReceiveStream | None  # its standard output, if that was asked for apart


class Host(Protocol):
    @property
    def is_local(self) -> bool:
        """Whether its paths and processes are this machine's. The sandbox and undo need that."""

    @property
    def environ(self) -> Mapping[str, str]: ...

    async def resolve(self, path: str) -> str:
        """The path with every link followed. It need not exist."""

    async def stat(self, path: str) -> FileInfo | None:
        """None if nothing is there."""

    async def list_folder(self, path: str) -> list[str]:
        """The names in a folder, sorted."""

    async def read(self, path: str, offset: int = 0, size: int = -1) -> bytes:
        """Bytes of a regular file; anything else is refused without blocking."""

    async def write(self, path: str, data: bytes) -> None:
        """All or nothing. Makes missing folders and keeps the file's mode and links."""

    def spawn(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str]
    ) -> AbstractAsyncContextManager[Process]:
        """Run a program with no input and no terminal. Leaving early ends its whole tree.

        The context may be left by another task than the one that entered it.
        """

    def talk(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str], replies: bool = False
    ) -> AbstractAsyncContextManager[Talk]:
        """Like `spawn`, with an input to write to. A host may lack this, or refuse with `ENOTSUP`.

        With `replies`, the process's `read` gives only its errors, and must be drained. The replies
        come byte for byte, as a protocol needs them, so no secret in them is masked.
        """

    async def aclose(self) -> None:
        """End every process that is still running."""


_moment = ContextVar[list[dict[object, Any]]]("oven.moment")


@contextmanager
def one_moment() -> Iterator[None]:
    """Around a run of questions about files, for which a distant host may reuse its answers."""
    holder: list[dict[object, Any]] = [{}]
    token = _moment.set(holder)
    try:
        yield
    finally:
        holder.clear()  # for tasks that outlast the block
        _moment.reset(token)


def reusable_answers() -> dict[object, Any] | None:
    """Where a host may keep its answers, with itself as the key. None outside `one_moment`."""
    return next(iter(_moment.get(())), None)


def is_local(host: Host) -> bool:
    """A host that does not say is not."""
    return getattr(host, "is_local", False)


def cannot_talk() -> OSError:
    return OSError(errno.ENOTSUP, "This host cannot give a process input")


def user_home(host: Host) -> str:
    """Always absolute, so that `~` is never taken for a folder in the workspace."""
    account = posixpath.expanduser("~") if is_local(host) else "~"
    return host.environ.get("HOME") or ("/nonexistent" if account in ("~", "/") else account)


def expand_path(host: Host, folder: str, path: str | os.PathLike[str]) -> str:
    """The absolute form of a path as a person would type it in `folder`."""
    path = os.fspath(path)
    if path == "~" or path.startswith("~/"):
        path = user_home(host) + path[1:]
    return posixpath.join(folder, path)
