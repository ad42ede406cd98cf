"""Bytes to lines, in bounded memory."""

from codecs import BOM_UTF8
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable

Receive = Callable[[], Awaitable[bytes | bytearray]]  # empty at the end


class Lines(AsyncIterator[bytes]):
    """The lines that are not blank. One that is over the limit comes cut, but still over it."""

    def __init__(self, receive: Receive, limit: int) -> None:
        self._receive, self._limit = receive, limit
        self._whole: deque[bytes] = deque()
        self._partial = bytearray()
        self._ended = False

    async def __anext__(self) -> bytes:
        while not self._whole:
            if self._ended:
                raise StopAsyncIteration
            chunk = await self._receive()
            self._ended = not chunk
            *endings, rest = (chunk or b"\n").split(b"\n")
            for ending in endings:
                self._extend(ending)
                if self._partial.strip():
                    self._whole.append(bytes(self._partial.removeprefix(BOM_UTF8)))
                self._partial.clear()
            self._extend(rest)
        return self._whole.popleft()

    def _extend(self, piece: bytes | bytearray) -> None:
        if len(self._partial) <= self._limit + len(BOM_UTF8):
            self._partial += piece
