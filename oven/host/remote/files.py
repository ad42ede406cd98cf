"""The files of the other side. Questions that are asked together travel together."""

import errno
import math
import os
import re
from collections.abc import Sequence
from hashlib import sha256

import trio

from oven.host.disk import draft_beside
from oven.host.protocol import FileInfo, reusable_answers
from oven.host.remote.channel import Answer, Background, Call, Channel, error_from, shell_source
from oven.host.remote.known import FOLDER, Known, Look
from oven.host.unchanged import being_removed, changed_meanwhile, expected_contents

_MAX_NAMES = 1_000  # of a folder that nobody asked to list
_READ_BYTES = 8 * 2**20


class Files:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._changes = 0
        self._gathering: tuple[list[Call], Background[list[Answer]]] | None = None

    def forget(self) -> None:
        self._changes += 1

    async def resolve(self, path: str) -> str:
        known = await self._known()
        return path if known.kind(path) is not None else (await self._look(known, path)).real

    async def stat(self, path: str) -> FileInfo | None:
        if isinstance(info := (await self._look(await self._known(), path)).info, OSError):
            raise info
        if info is None:
            expected_contents(self).setdefault(path, None)
        return info

    async def list_folder(self, path: str) -> list[str]:
        known = await self._known()
        if path in known.kinds:
            return sorted(known.kinds[path])
        known.refuse_if_missing(path)
        if path not in known.listings:
            [answer] = await self._ask(known, path, ("list", path))
            known.listings[path] = _kinds(answer.checked(path))
        return sorted(known.listings[path])

    async def read(self, path: str, offset: int, size: int) -> bytes:
        data = await self._read(path, offset, size)
        if not offset and (size < 0 or len(data) < size):
            expected_contents(self).setdefault(path, data)
        return data

    async def _read(self, path: str, offset: int, size: int) -> bytes:
        known = await self._known()
        known.refuse_if_missing(path)
        if path in known.texts:
            return known.texts[path][offset : None if size < 0 else offset + size]
        data, most = b"", size if size >= 0 else math.inf
        while True:
            wanted = int(min(most - len(data), _READ_BYTES))
            [answer] = await self._ask(known, path, ("read_file", path, offset + len(data), wanted))
            data += (piece := answer.checked(path))
            if len(piece) < wanted:
                if answer.errors:  # a pipeline's status hides that its first part failed
                    raise error_from(answer.errors, path)
                if not offset:
                    known.keep_text(path, data)
            if len(piece) < wanted or len(data) == most:
                return data

    async def write(self, path: str, data: bytes) -> None:
        _check_name(path)
        known = await self._known()
        call = ("write_file", path, len(data), draft_beside(""), await self._expected_digest(path))
        try:
            answer = await self._channel.send("files unchanged", call, data, finish=True)
        finally:
            self.forget()
        if answer.output == b"changed":
            raise changed_meanwhile(path)
        answer.checked(path)
        if path in (expected := expected_contents(self)):
            expected[path] = data
        if known.changes == self._changes - 1 and known.note_write(path, data):
            known.changes = self._changes
            known.note_answer()

    async def guarded(self, argv: Sequence[str]) -> Sequence[str]:
        """If an edit removes a file with this command, one that first looks at the file."""
        if not (digest := await self._expected_digest(path := being_removed())):
            return argv
        script = f'{shell_source("common unchanged")}\nif_unchanged "$@"'
        return ["sh", "-c", script, "sh", path, digest, str(changed_meanwhile(path)), *argv]

    async def _expected_digest(self, path: str) -> str:
        if path not in (expected := expected_contents(self)):
            return ""
        if (data := expected[path]) is None:
            return "none"
        return (await trio.to_thread.run_sync(sha256, data)).hexdigest()

    async def _known(self) -> Known:
        await trio.lowlevel.checkpoint()
        if (by_host := reusable_answers()) is None:
            return Known(self._changes, wants_survey=False)
        known: Known | None = by_host.get(self)
        if not (known and known.is_fresh and known.changes == self._changes):
            known = by_host[self] = Known(self._changes, wants_survey=True)
        return known

    async def _look(self, known: Known, path: str) -> Look:
        if look := known.look(path):
            return look
        calls: list[Call] = [("look", path)]
        if known.wants_survey:
            known.wants_survey = False
            calls.append(("survey", path, _MAX_NAMES))
        answer, *surveys = await self._ask(known, path, *calls)
        real, _, description = os.fsdecode(answer.checked(path)).partition("\0")
        for survey in surveys:
            for listing in survey.output.split(b"\0\0")[:-1]:
                folder, _, entries = listing.partition(b"\0")
                known.kinds[os.fsdecode(folder)] = _kinds(entries)
        known.looks[path] = look = Look(real, _info(description, path))
        if isinstance(look.info, FileInfo):
            known.looks[real] = look
        return look

    async def _ask(self, known: Known, path: str, *calls: Call) -> list[Answer]:
        _check_name(path)
        if not self._gathering:
            self._gathering = [], Background(self._ask_gathered)
        gathered, trip = self._gathering
        first = len(gathered)
        gathered += calls
        answers = await trip.result()
        known.note_answer()
        return answers[first : first + len(calls)]

    async def _ask_gathered(self) -> list[Answer]:
        assert self._gathering
        calls, count = self._gathering[0], 0
        try:
            while count != (count := len(calls)):
                for _ in range(3):  # for tasks that were started together to get here
                    await trio.lowlevel.checkpoint()
        finally:
            self._gathering = None
        return await self._channel.ask("files", calls)


def _check_name(path: str) -> None:
    try:
        if b"\0" not in os.fsencode(path):
            return
    except UnicodeError:
        pass
    raise OSError(errno.EINVAL, "Not a valid file name", ascii(path))


def _kinds(listing: bytes) -> dict[str, str]:
    return {entry[1:]: entry[0] for entry in os.fsdecode(listing).split("\0") if entry}


def _info(description: str, path: str) -> FileInfo | OSError | None:
    if description in ("folder", "special"):
        return FOLDER if description == "folder" else FileInfo("special", 0)
    if not description.startswith("none "):
        if not (listed := re.match(r"(?:\S+ +){4}([0-9]+) ", description)):
            raise OSError(errno.EIO, f"The host's `ls` gave no size, but {description!r}", path)
        return FileInfo("file", int(listed[1]))
    error = error_from(description, path)
    return error if error.errno in (errno.EACCES, errno.ELOOP, errno.ENAMETOOLONG) else None
