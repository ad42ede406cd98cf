"""What a sandbox is asked to do, and what a back end for one system must offer."""

import socket
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple, Protocol

import trio

from oven import OvenError
from oven_app.safety.paths import parents

MASK_TEXT = "# oven hides this file from sandboxed commands.\n"
TEMPORARY = ("/tmp", "/var/tmp")

# Turns a command and its working folder into the command that runs it confined.
Confine = Callable[[Sequence[str], str], list[str]]


class StandIn(NamedTuple):
    """A private folder that a command finds in place of a real one."""

    real: str
    private: str
    original: str  # where the command can read the real one
    is_writable: bool


class Plan(NamedTuple):
    """What one command may do. It reads all else, writes nothing else and reaches no host.

    A path covers everything inside it, and the longest path that applies decides: a hidden home
    folder holds an exempt toolchain, which holds hidden credentials. All paths are real ones.
    """

    workspace: str
    writable: list[str]
    protected: list[str]  # read-only, although inside a writable folder
    hidden: list[str]  # a file reads as `MASK_TEXT`, and a folder as empty
    exempt: list[str]  # inside a hidden folder, but not hidden
    readable: list[str]  # granted by the user, wherever they are
    needed: list[str]  # must stay in view where a back end replaces a folder such as /tmp
    unchanged_for_git: list[str]  # hidden files that git must not take for edited
    links: Mapping[str, str]  # with their targets; they must work even inside a hidden folder
    replaced: Mapping[str, str]  # hidden files that read as this text, where a back end can do so
    stand_ins: Sequence[StandIn] = ()
    pinned: Sequence[str] = ()  # writable folders that cannot be moved
    scratch: Sequence[str] = ()  # hidden or missing folders that take writes, and soon forget them

    @property
    def shown(self) -> list[str]:
        return [self.workspace, *self.writable, *self.exempt, *self.readable]

    def hiding(self) -> Callable[[str], bool]:
        """Tells whether a path is hidden."""
        is_hidden = dict.fromkeys(self.shown, False) | dict.fromkeys(self.hidden, True)
        return lambda path: next(
            (is_hidden[p] for p in (path, *parents(path)) if p in is_hidden), False
        )


class NoSandbox(OvenError):
    """The message says why, and how to get one."""


class Failures(NamedTuple):
    """How many attempts to connect have failed so far."""

    unrouted: int
    refused: int


class Loopback(Protocol):
    """The localhost of confined commands."""

    # Whether it holds only them, and the whole loopback range. If not, it is the machine's own.
    is_private: bool = True

    async def new_socket(self, family: int = socket.AF_INET) -> trio.socket.SocketType:
        """A TCP socket in it, with which oven can listen or connect."""

    def listening(self, *, outside: bool = False) -> dict[int, str]:
        """Its open ports, or the machine's, each with an address that reaches it. Blocks."""

    def failures(self) -> Failures: ...


class Backend(Protocol):
    """Carries out plans. Its commands share a temporary folder, caches and a loopback network."""

    name: str
    limits: str = ""  # for the user: what it cannot do
    refusal: str = ""  # for the model: what "Operation not permitted" may mean in it
    blocked_signals: Collection[int] = ()  # a confined command is to start with these blocked
    temporary: str
    loopback: Loopback
    stand_in_folder: str  # out of commands' reach; empty if it cannot put one folder for another
    variables: Mapping[str, str]  # to add to each command's environment
    layers: Mapping[str, str]  # for each cache, the folder that holds the commands' changes to it

    async def prepare(self, plan: Plan) -> Confine: ...

    def begin_preparing(self, plan: Plan) -> Callable[[], Awaitable[Confine]]:
        """For a caller that is on a thread anyway. Blocks, and returns the rest of `prepare`."""
        return partial(self.prepare, plan)

    def with_ports(self, confined: list[str], ports: Sequence[int]) -> list[str]:
        """Lets a confined command reach these ports of a localhost that is not private."""
        return confined

    async def prepare_on_layers(self, plan: Plan, layers: Sequence[str]) -> Confine:
        """See `throwaway_layers`. Raises `ToolError` where there can be none."""

    async def refresh_caches(self) -> None:
        """Shows commands what was installed outside the sandbox since the last time."""

    async def wait_stopped(self) -> None: ...
