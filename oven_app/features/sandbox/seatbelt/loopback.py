"""The machine's own localhost, on which confined commands listen beside the user's programs."""

import re
import socket
import subprocess
from collections import Counter, defaultdict
from collections.abc import Collection
from contextlib import suppress

import trio

from oven.host import tree
from oven.host.forks import keep_from_forks
from oven_app.features.sandbox.plan import Failures, Loopback

LSOF = ("/usr/sbin/lsof", "-nP", "-iTCP", "-sTCP:LISTEN", "-Fpdtn")
NETSTAT = ("/usr/sbin/netstat", "-an", "-p", "tcp")
_SECONDS = 10


class SharedLoopback(Loopback):
    is_private = False

    def __init__(self, mark: str) -> None:
        """`mark` is in the environment of every confined command."""
        self._mark = mark

    async def new_socket(self, family: int = socket.AF_INET) -> trio.socket.SocketType:
        return keep_from_forks(trio.socket.socket(family))

    def listening(self, *, outside: bool = False) -> dict[int, str]:
        everyones = _listeners(_output(NETSTAT))
        if outside:
            return dict.fromkeys(everyones, "127.0.0.1")
        own = _sockets(_output(LSOF), tree.members(self._mark, ()))
        # Seatbelt opens a port for all addresses at once, and lsof shows no other user's sockets.
        # So a port is the commands' only if they have every listener that netstat counts on it.
        return {port: min(its.values()) for port, its in own.items() if len(its) == everyones[port]}

    def failures(self) -> Failures:
        return Failures(0, 0)  # macOS counts them only for the whole machine


def _listeners(netstat: str) -> Counter[int]:
    ports = re.findall(r"^tcp\w*\s+\d+\s+\d+\s+\S*[.:](\d+)\s+\S+\s+LISTEN", netstat, re.MULTILINE)
    return Counter(map(int, ports))


def _sockets(lsof: str, processes: Collection[int]) -> dict[int, dict[str, str]]:
    """For each port, the address of each socket. Several processes can hold the same one."""
    found: dict[int, dict[str, str]] = defaultdict(dict)
    fields: dict[str, str] = {}
    for line in lsof.splitlines():
        fields[line[:1]] = line[1:]
        if line.startswith("n") and int(fields["p"]) in processes:
            address, _, port = line[1:].rpartition(":")
            anywhere = "::1" if fields.get("t") == "IPv6" else "127.0.0.1"
            address = anywhere if address == "*" else address.strip("[]")
            if port.isdigit():
                found[int(port)][fields.get("d", "")] = address
    return found


def _output(argv: tuple[str, ...]) -> str:
    """Without it no port counts as the commands'."""
    with suppress(OSError, subprocess.TimeoutExpired):
        ran = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, env={}, timeout=_SECONDS
        )
        return ran.stdout.decode(errors="replace")
    return ""
