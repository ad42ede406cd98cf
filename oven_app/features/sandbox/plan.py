"""What a sandbox is asked to do, and what a back end for one system must offer."""

import socket
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

import trio

from oven import OvenError

MASK_TEXT = "# oven hides this file from sandboxed commands.\n"

# Turns a command and its working folder into the command that runs it confined.
Confine = Callable[[Sequence[str], str], list[str]]


class Plan(NamedTuple):
    """What one command may do. It reads all else, writes nothing else and reaches no host.

    A path covers everything inside it, and the longest path that applies decides.
    """

    workspace: str
    writable: list[str]
    protected: list[str]  # read-only, although inside a writable folder
    hidden: list[str]  # a file reads as `MASK_TEXT`, and a folder as empty
    exempt: list[str]  # inside a hidden folder, but not hidden
    readable: list[str]  # granted by the user, wherever they are
    needed: list[str]  # must stay in view where a back end replaces a folder such as /tmp
    unchanged_for_git: list[str]  # hidden files that git must not take for edited


class NoSandbox(OvenError):
    """The message says why, and how to get one."""


class Failures(NamedTuple):
    """How many attempts to connect have failed so far."""

    unrouted: int
    refused: int


class Loopback(Protocol):
    """A network that holds only the confined commands and the whole loopback range."""

    async def new_socket(self, family: int = socket.AF_INET) -> trio.socket.SocketType:
        """A TCP socket in it, with which oven can listen or connect."""

    def listening(self, *, outside: bool = False) -> dict[int, str]:
        """Its open ports, or the machine's, each with an address that reaches it. Blocks."""

    def failures(self) -> Failures: ...


class Backend(Protocol):
    """Carries out plans. Its commands share a temporary folder, caches and a loopback network."""

    temporary: str
    loopback: Loopback
    variables: Mapping[str, str]  # to add to each command's environment

    async def prepare(self, plan: Plan) -> Confine: ...

    async def refresh_caches(self) -> None:
        """Shows commands what was installed outside the sandbox since the last time."""

    async def wait_stopped(self) -> None: ...
