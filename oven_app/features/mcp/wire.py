"""Bytes from a server, made fit for the SDK's strict parser."""

import re

from oven import OvenError

MAX_LINE_BYTES = 32 * 2**20

# An escaped backslash and a pair are matched only so that they are passed over.
_SURROGATE = re.compile(
    rb"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE
)


class WholeLines:
    """Holds back an unfinished line, so that no character or escape is seen in halves."""

    def __init__(self) -> None:
        self._held = bytearray()

    def feed(self, chunk: bytes) -> bytes:
        end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1
        self._held += chunk[:end]
        lines = self.flush() if end else b""
        self._held += chunk[end:]
        if len(self._held) > MAX_LINE_BYTES:
            raise OvenError(f"sent a message of over {MAX_LINE_BYTES >> 20} MB. Ask for less")
        return lines

    def flush(self) -> bytes:
        """Half a character, as a server leaves when it cuts a text short, becomes U+FFFD."""
        data = self._held.decode(errors="replace").encode()
        self._held.clear()
        if b"\\ud" not in data and b"\\uD" not in data:
            return data
        return _SURROGATE.sub(lambda match: b"\\ufffd" if match[1] else match[0], data)
