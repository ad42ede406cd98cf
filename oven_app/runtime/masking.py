"""Putting a mask in place of each secret, in whole texts and in streams."""

import hashlib
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager

from oven.host import Host, HostWrapper, Process
from oven_app.runtime.token_shapes import replace_tokens, start_of_unfinished

MASK_PATTERN = r"\[masked key [0-9a-f]{6}\]"
_RAW = "latin-1"  # a character for each byte, so that output passes through unchanged


def mask_for(secret: str) -> str:
    """The same in every run, so that it still means its secret after a resume."""
    return f"[masked key {hashlib.sha256(_bytes(secret)).hexdigest()[:6]}]"


def masks_for(secrets: Iterable[str]) -> dict[str, str]:
    """The longest first, as one secret may hold another."""
    return {secret: mask_for(secret) for secret in sorted(secrets, key=len, reverse=True)}


class Masker:
    """Masks the secrets that it is given, and tokens of well-known shapes.

    `feed` and `flush` are for a stream, whose pieces may end in the middle of a secret.
    """

    def __init__(self, masks: Mapping[str, str]) -> None:
        self._masks, self._held = masks, ""
        self._last = ""  # the character before what is held, if it may begin an escape

    def mask(self, text: str) -> str:
        return replace_tokens(self._mask_known(text), mask_for)

    def _mask_known(self, text: str) -> str:
        for secret, mask in self._masks.items():
            text = text.replace(secret, mask)
        return text

    def feed(self, piece: str) -> str:
        text, shown = self._last + self._mask_known(self._held + piece), len(self._last)
        safe = min([len(text), *(_start_of_part(text, secret) for secret in self._masks)])
        safe = max(start_of_unfinished(text[:safe]), shown)
        last, self._held = text[safe - 1 : safe], text[safe:]
        self._last = last if last in "0123456789[\\" else ""
        return replace_tokens(text[:safe], mask_for)[shown:]

    def flush(self) -> str:
        held, self._held = self._held, ""
        return self.mask(held)


def text_masker(secrets: Iterable[str]) -> Masker:
    return Masker(masks_for(secrets))


def _start_of_part(text: str, secret: str) -> int:
    """Where the text's end begins to spell the secret; its length if it does not."""
    start = text.find(secret[:1], max(len(text) - len(secret) + 1, 0))
    while start >= 0 and not secret.startswith(text[start:]):
        start = text.find(secret[:1], start + 1)
    return len(text) if start < 0 else start


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


class MaskingHost(HostWrapper):
    """Masks output at its source, before it can be cut short, shown or put in a file."""

    def __init__(self, inner: Host, secrets: Iterable[str]) -> None:
        super().__init__(inner)
        self._masks = {_bytes(key).decode(_RAW): mask for key, mask in masks_for(secrets).items()}

    @asynccontextmanager
    async def spawn(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str]
    ) -> AsyncIterator[Process]:
        async with self.inner.spawn(argv, cwd=cwd, env=env) as process:
            yield _MaskedProcess(process, Masker(self._masks))


class _MaskedProcess:
    def __init__(self, process: Process, masker: Masker) -> None:
        self._process, self._masker = process, masker

    async def read(self) -> bytes:
        while piece := await self._process.read():
            if masked := self._masker.feed(piece.decode(_RAW)):
                return masked.encode(_RAW)
        return self._masker.flush().encode(_RAW)

    async def wait(self) -> int:
        return await self._process.wait()

    async def follow(self) -> bool:
        return await self._process.follow()
