"""What a sandbox is asked to do, and what a back end for one system must offer."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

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


class Backend(Protocol):
    """Carries out plans. Its commands share a temporary folder, caches and a loopback network."""

    temporary: str
    variables: Mapping[str, str]  # to add to each command's environment

    async def prepare(self, plan: Plan) -> Confine: ...

    async def refresh_caches(self) -> None:
        """Shows commands what was installed outside the sandbox since the last time."""

    async def wait_stopped(self) -> None: ...
