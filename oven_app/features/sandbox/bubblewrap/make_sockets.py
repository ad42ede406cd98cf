"""A script: sends new TCP sockets over its standard input. Run in the sandbox's network.

A socket stays in the network that it was made in, so oven can then listen and connect in there
with no process in between. The arguments are the address family and how many to make.
"""

import _socket  # `socket` would double the time that this takes
import sys

if __name__ == "__main__":
    family, count = map(int, sys.argv[1:])
    made = [_socket.socket(family) for _ in range(count)]
    numbers = b"".join(each.fileno().to_bytes(4, sys.byteorder) for each in made)
    rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, numbers)
    _socket.socket(fileno=0).sendmsg([b"."], [rights])
