"""JSON messages behind a `Content-Length` header, as both protocols send them."""

import itertools
import re
from collections.abc import Mapping
from typing import Any

from oven import OvenError, jsontext
from oven.host import Talk
from oven_app.features.diagnostics.problems import Problem

MAX_MESSAGE_BYTES = 50_000_000
_HEADER = re.compile(rb"(?i)content-length: *(\d+)\r\n(?:[^\r\n]+\r\n)*\r\n")

Json = dict[str, Any]


class ServerFailed(OvenError):
    """Its text can follow the server's name."""


class Session:
    """One running server. The files that it has open count in place of those on disk."""

    def __init__(self, talk: Talk, root: str, options: Mapping[str, Any]) -> None:
        assert talk.replies
        self._input, self._replies = talk.input, talk.replies
        self._buffer = bytearray()
        self._open: dict[str, str] = {}
        self.kept_open: dict[str, str] = {}  # a server unloads a project that has no open file
        self.root, self.options = root, options
        self.numbers = itertools.count(1)

    async def start(self) -> None:
        raise NotImplementedError

    async def files_changed(self, made: list[str], changed: list[str], gone: list[str]) -> None:
        raise NotImplementedError

    async def update(
        self, opened: dict[str, str], changed: dict[str, str], closed: list[str]
    ) -> None:
        raise NotImplementedError

    async def errors(self, path: str) -> list[tuple[int, str]]:
        """Their lines and messages."""
        raise NotImplementedError

    async def show(self, texts: dict[str, str]) -> None:
        """Have exactly these files open, beside those that always are."""
        texts = self.kept_open | texts
        was, self._open = self._open, texts
        await self.update(
            {path: text for path, text in texts.items() if path not in was},
            {path: text for path, text in texts.items() if was.get(path, text) != text},
            [path for path in was if path not in texts],
        )

    async def problems(self, paths: list[str]) -> list[Problem]:
        found = []
        for path in filter(self._open.__contains__, paths):
            lines = self._open[path].split("\n")
            found += [Problem.at(path, *each, lines) for each in sorted(await self.errors(path))]
        return found

    async def write(self, data: bytes) -> None:
        await self._input.send_all(data)

    async def receive(self) -> Json:
        buffer = self._buffer
        while not (header := _HEADER.search(buffer, 0, 65_536)):
            await self._fill(65_536)
        start, end = header.end(), header.end() + int(header[1])
        while len(buffer) < end:
            await self._fill(MAX_MESSAGE_BYTES)
        message: Json = jsontext.loads(bytes(buffer[start:end]))
        del buffer[:end]
        return message

    async def _fill(self, limit: int) -> None:
        if len(self._buffer) >= limit:
            raise ServerFailed("wrote something that is no message")
        if not (chunk := await self._replies.receive_some()):
            raise EOFError
        self._buffer += chunk
