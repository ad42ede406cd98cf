"""A script: sends new TCP sockets over its standard input. Run in the sandbox's network.

A socket stays in the network that it was made in, so oven can then listen and connect in there
with no process in between. The arguments are the address family and how many to make.
It also gives that network's loopback more addresses: see `_add_addresses`.
"""

import _socket  # `socket` would double the time that this takes
import fcntl
import sys

_SET_ADDRESS = 0x8916  # SIOCSIFADDR, which takes an `ifreq` or an `in6_ifreq`


def _add_addresses() -> None:
    """With only 127.0.0.1 and ::1, Yarn 1 takes itself for offline, in spite of the proxy.

    There is one of each family, as the C library would otherwise drop the other from its answers.
    """
    v4, v6, order = _socket.AF_INET, _socket.AF_INET6, sys.byteorder
    alias = b"lo:1".ljust(16, b"\0") + v4.to_bytes(2, order) + bytes([0, 0, 127, 0, 0, 2])
    prefix_and_interface = (64).to_bytes(4, order) + (1).to_bytes(4, order)
    link_local = _socket.inet_pton(v6, "fe80::1") + prefix_and_interface
    for family, request in ((v4, alias), (v6, link_local)):
        try:  # noqa: SIM105 (`contextlib` is slow to import)
            fcntl.ioctl(_socket.socket(family), _SET_ADDRESS, request.ljust(40, b"\0"))
        except OSError:  # it is there already, or the machine has no IPv6
            pass


if __name__ == "__main__":
    _add_addresses()
    family, count = map(int, sys.argv[1:])
    made = [_socket.socket(family) for _ in range(count)]
    numbers = b"".join(each.fileno().to_bytes(4, sys.byteorder) for each in made)
    rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, numbers)
    _socket.socket(fileno=0).sendmsg([b"."], [rights])
