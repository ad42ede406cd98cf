"""Looking a name up, and finding where each of its addresses lies."""

import socket
from contextlib import suppress

import trio

from oven_app.safety.hosts import Address, Place, Target, address_of, place_of


async def resolve(target: Target) -> list[tuple[str, Address, Place]]:
    """Each address as it is dialled, as it is judged, and its place. Raises `OSError`."""
    try:
        found = await trio.socket.getaddrinfo(target.host, target.port, type=socket.SOCK_STREAM)
    except UnicodeError:
        raise socket.gaierror(socket.EAI_NONAME, "it is not a valid name") from None
    texts = dict.fromkeys(str(entry[4][0]) for entry in found)
    return [(text, address, _place(address)) for text in texts if (address := address_of(text))]


def _place(address: Address) -> Place:
    if place_of(address) is not Place.PUBLIC:
        return place_of(address)
    # Connecting a datagram socket sends nothing, but picks the interface that would be used.
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect((str(address), 9))
        return place_of(address, list(filter(None, [address_of(probe.getsockname()[0])])))
    return Place.PUBLIC
