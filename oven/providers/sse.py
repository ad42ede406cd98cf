"""Server-sent events, split on bytes: text decoders would also split at U+2028."""

from oven.errors import Fault
from oven.providers.failures import Failure

MAX_EVENT = 32 * 2**20  # bytes


class EventSplitter:
    """Gives the data of each event. Every format repeats the event's name inside its data."""

    def __init__(self) -> None:
        self._line = bytearray()  # still without its end
        self._data: list[bytes] = []
        self._size = 0
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[bytes]:
        if self._after_cr and chunk:
            self._after_cr = False
            chunk = chunk.removeprefix(b"\n")
        if not chunk:
            return []
        lines, last = chunk.splitlines(), chunk[-1]
        self._after_cr = last == 13
        unfinished = b"" if last in (10, 13) else lines.pop()
        if self._line and lines:
            lines[0] = bytes(self._line) + lines[0]
            self._line.clear()
        self._line += unfinished

        events, data = [], self._data
        for line in lines:
            if not line:
                if data:
                    events.append(b"\n".join(data))
                    data.clear()
                    self._size = 0
            elif line.startswith((b"data:", b"\xef\xbb\xbfdata:")):
                data.append(line.partition(b":")[2].removeprefix(b" "))
                self._size += len(line)
        if self._size + len(self._line) > MAX_EVENT:
            summary = f"sent an event of over {MAX_EVENT >> 20} MB"
            raise Failure(summary, "Check the base URL.", Fault.REJECTED)
        return events
