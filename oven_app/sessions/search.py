"""Finding sessions by words from anywhere in them. All of it blocks.

A session is read once for each time that it changes. Its words are kept in its own folder, so
that they are deleted with it.
"""

import math
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from attrs import evolve

from oven import OvenError
from oven.host import disk
from oven_app.sessions.jsonl import JsonlStore
from oven_app.sessions.store import SessionSummary, Store
from oven_app.sessions.words import Words, split, words_in
from oven_app.storage.files import open_private

_WORDS_FILE = "words"
_NO_WORDS = Words(b"", b"", b"")
# Where a word was found, the best first.
_IN_TITLE, _SAID, _ELSEWHERE = range(3)


class Found(NamedTuple):
    sessions: list[SessionSummary]  # the best first
    unread: int  # sessions of which only the title was searched so far


class SessionSearch:
    """The sessions as they were when it was made. Each `find` builds on those before it."""

    def __init__(self, store: Store, sessions: list[SessionSummary]) -> None:
        self._store, self._sessions = store, sessions
        self._lock = threading.Lock()
        self._titles = [b" ".join(split(session.title)) for session in sessions]
        self._addresses = [b" ".join(split(f"{s.id} {s.workspace}")) for s in sessions]
        self._words: list[Words] = []  # of the first sessions
        self._places: dict[bytes, dict[int, int]] = {}  # by word and session, of the last search

    def find(self, text: str, seconds: float = math.inf) -> Found:
        """Spends about that long on sessions that it has not read yet."""
        with self._lock:
            self._read_more(time.monotonic() + seconds)
            self._places = {word: self._places_of(word) for word in split(text)}
            ranks = dict.fromkeys(range(len(self._sessions)), _IN_TITLE)
            for places in self._places.values():
                ranks = {n: max(rank, places[n]) for n, rank in ranks.items() if n in places}
            best_first = [self._sessions[n] for n in sorted(ranks, key=ranks.__getitem__)]
            return Found(best_first, len(self._sessions) - len(self._words))

    def _places_of(self, word: bytes) -> dict[int, int]:
        if word in self._places:
            return self._places[word]
        # While a word is being typed, only the sessions that had its start can have it.
        earlier = (places for start, places in self._places.items() if start in word)
        places = {}
        for n in next(earlier, range(len(self._sessions))):
            words = self._words[n] if n < len(self._words) else _NO_WORDS
            if word in self._titles[n]:
                places[n] = _IN_TITLE
            elif word in words.said:
                places[n] = _SAID
            elif word in words.in_tools or word in self._addresses[n]:
                places[n] = _ELSEWHERE
        return places

    def _read_more(self, until: float) -> None:
        while (n := len(self._words)) < len(self._sessions) and time.monotonic() < until:
            try:
                words = self._words_of(self._sessions[n])
            except (OvenError, OSError):  # deleted meanwhile, or written by a newer oven
                words = _NO_WORDS
            self._words.append(words)
            if title := words.title.decode(errors="replace"):  # not every store lists a new name
                self._sessions[n] = evolve(self._sessions[n], title=title)
                self._titles[n] = b" ".join(split(title))
            self._places = {}

    def _words_of(self, session: SessionSummary) -> Words:
        if not isinstance(self._store, JsonlStore):  # others' folders are only to read from
            return words_in(self._store, session.id)
        path = self._store.folder_of(session.id, session.workspace) / _WORDS_FILE
        stamp = repr(session.updated).encode()
        with suppress(OSError, ValueError):
            saved, title, said, in_tools, _ = path.read_bytes().split(b"\n")
            if saved == stamp:
                return Words(title, said, in_tools)
        words = words_in(self._store, session.id)
        _keep(path, b"\n".join([stamp, *words, b""]))
        return words


def _keep(path: Path, data: bytes) -> None:
    """Unlike `write_atomically`, does not bring back the folder of a deleted session."""
    with (
        suppress(OSError),
        disk.replacing(str(path)) as draft,
        open(draft, "xb", opener=open_private) as file,
    ):
        file.write(data)
