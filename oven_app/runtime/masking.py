"""Putting a mask in place of each secret, in whole texts and in streams."""

import hashlib
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import AnyStr, Generic

from oven.host import Host, HostWrapper, Process

MASK_PATTERN = r"\[masked key [0-9a-f]{6}\]"


def mask_for(secret: str) -> str:
    """The same in every run, so that it still means its secret after a resume."""
    return f"[masked key {hashlib.sha256(_bytes(secret)).hexdigest()[:6]}]"


def masks_for(secrets: Iterable[str]) -> dict[str, str]:
    """The longest first, as one secret may hold another."""
    return {secret: mask_for(secret) for secret in sorted(secrets, key=len, reverse=True)}


class Masker(Generic[AnyStr]):
    """`feed` and `flush` are for a stream, whose pieces may end in the middle of a secret."""

    def __init__(self, masks: Mapping[AnyStr, AnyStr], empty: AnyStr) -> None:
        self._masks: Mapping[AnyStr, AnyStr] = masks
        self._held: AnyStr = empty

    def mask(self, text: AnyStr) -> AnyStr:
        for secret, mask in self._masks.items():
            text = text.replace(secret, mask)
        return text

    def feed(self, piece: AnyStr) -> AnyStr:
        text = self.mask(self._held + piece)
        safe = min((_start_of_part(text, secret) for secret in self._masks), default=len(text))
        self._held = text[safe:]
        return text[:safe]

    def flush(self) -> AnyStr:
        held, self._held = self._held, self._held[:0]
        return held


def text_masker(secrets: Iterable[str]) -> Masker[str]:
    return Masker(masks_for(secrets), "")


def _start_of_part(text: AnyStr, secret: AnyStr) -> int:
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
        self._masks = {_bytes(secret): _bytes(mask) for secret, mask in masks_for(secrets).items()}

    @asynccontextmanager
    async def spawn(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str]
    ) -> AsyncIterator[Process]:
        async with self.inner.spawn(argv, cwd=cwd, env=env) as process:
            yield _MaskedProcess(process, Masker(self._masks, b""))


class _MaskedProcess:
    def __init__(self, process: Process, masker: Masker[bytes]) -> None:
        self._process, self._masker = process, masker

    async def read(self) -> bytes:
        while piece := await self._process.read():
            if masked := self._masker.feed(piece):
                return masked
        return self._masker.flush()

    async def wait(self) -> int:
        return await self._process.wait()

    async def follow(self) -> bool:
        return await self._process.follow()
