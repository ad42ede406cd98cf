"""A command's output in bounded memory, and at a pace that a screen can follow."""

import codecs
import math
import re
from collections.abc import Callable

import trio

from oven.host import Process

MAX_OUTPUT_BYTES = 16 * 2**20
_WINDOW_SECONDS = 0.1
_WINDOW_BYTES = 16_384  # shown live in each window; of a flood, only the latest
_ERROR_WORDS = (b"error", b"fail", b"fatal", b"panic", b"exception", b"no space", b"killed")
_PLAIN_WORD = rb"(?<![\w/.-])(?:[A-Za-z]+|0)(?![\w/-]|\.\w)"
_MAX_ERROR_LINES = 2_000
_ERROR_LINE_BYTES = 400


class _ErrorLines:
    """Of output that is let go, the first line of each kind that may say why something failed."""

    def __init__(self) -> None:
        self.by_kind: dict[tuple[bytes, ...], bytes] = {}
        self._unended = b""

    def look_through(self, gone: bytearray) -> None:
        text = self._unended + gone
        self._unended = text[text.rfind(b"\n") + 1 :][:_ERROR_LINE_BYTES]
        lower = text.lower()
        for word in _ERROR_WORDS:
            end = 0
            while len(self.by_kind) < _MAX_ERROR_LINES and (at := lower.find(word, end)) >= 0:
                if (end := lower.find(b"\n", at)) < 0:
                    break
                line = text[text.rfind(b"\n", 0, at) + 1 : end][:_ERROR_LINE_BYTES]
                # Without paths, names and numbers, but "0 failed" is not like "2 failed".
                self.by_kind.setdefault(tuple(re.findall(_PLAIN_WORD, line)[:12]), line)


class Output:
    """Keeps the head and the tail of what has not been taken yet, and the errors between them."""

    def __init__(self, limit: int = MAX_OUTPUT_BYTES, *, keeps_errors: bool = True) -> None:
        self._half = limit // 2
        self._errors = _ErrorLines() if keeps_errors else None
        self._head, self._tail, self._dropped = bytearray(), bytearray(), 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def add(self, chunk: bytes) -> None:
        room = self._half - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        if (excess := len(self._tail) - self._half) > 0:
            if self._errors:
                self._errors.look_through(self._tail[:excess])
            del self._tail[:excess]
            self._dropped += excess

    def peek(self, size: int) -> bytes:
        """The last bytes that have not been taken."""
        from_head = max(size - len(self._tail), 0)
        head = self._head[max(len(self._head) - from_head, 0) :]
        return bytes(head + self._tail[max(len(self._tail) - size, 0) :])

    def take(self, final: bool = True) -> str:
        """Unless `final`, half a character at the end waits for its other half."""
        pieces = [self._decoder.decode(self._head, final=bool(self._dropped))]
        if self._dropped:
            pieces.append(f"\n[{self._dropped:,} bytes of output left out]\n")
        if self._errors and self._errors.by_kind:
            lines = b"\n".join(self._errors.by_kind.values()).decode(errors="replace")
            pieces.append(f"[Among them, in no order:]\n{lines}\n[The output goes on:]\n")
        self._errors = self._errors and _ErrorLines()
        self._head.clear()
        pieces.append(self._decoder.decode(self._tail, final))
        self._tail.clear()
        self._dropped = 0
        return "".join(pieces)


async def pump(process: Process, output: Output, progress: Callable[[str], None]) -> None:
    """Read to the end, passing on what comes at once, or once a window if it comes in a flood."""
    live = Output(_WINDOW_BYTES, keeps_errors=False)
    window_end, budget, holding = -math.inf, 0, False
    while True:
        chunk = None
        with trio.move_on_at(window_end if holding else math.inf):
            chunk = await process.read()
        if chunk:
            output.add(chunk)
            live.add(chunk)
            budget -= len(chunk) + 500  # many small pieces are a flood too
        if (now := trio.current_time()) >= window_end:
            window_end = now + _WINDOW_SECONDS
            budget = 0 if holding else _WINDOW_BYTES - len(chunk or b"")
            holding = False
        else:
            holding = budget < 0
        ended = chunk == b""
        if (ended or not holding) and (text := live.take(final=ended)):
            progress(text)
        if ended:
            return
