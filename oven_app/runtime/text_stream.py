"""Only the words of a turn's answer, for a reader that cannot take back what it has shown."""

from collections.abc import AsyncIterator

from oven.errors import OvenError
from oven.events import Event, Replied, Retrying, TextDelta
from oven.messages import Stop
from oven_app.events import Failed, Lagged
from oven_app.runtime.bus import Subscription

KINDS = (TextDelta, Retrying, Replied)


class TextStream(AsyncIterator[str]):
    """Each reply is a paragraph. So is a second attempt, unless it goes on as the first began."""

    def __init__(self, events: Subscription[Event]) -> None:
        self._events = events
        self._ready: list[str] = []
        self._failure: OvenError | None = None
        self._gap = ""  # before the next paragraph
        self._shown: list[str] = []  # of this reply
        self._attempt: str | None = None  # while a retry only repeats what was shown

    async def __anext__(self) -> str:
        await self.wait()
        if pieces := self.take_waiting():
            return "".join(pieces)
        raise StopAsyncIteration

    async def wait(self) -> None:
        while not self._ready and await self._events.wait():
            self._read_events()

    def take_waiting(self) -> list[str]:
        if not self._ready:
            self._read_events()
        pieces, self._ready = self._ready, []
        if self._failure and not pieces:
            raise self._failure
        return pieces

    def _read_events(self) -> None:
        for event in self._events.take_waiting():
            match event:
                case Event(agent=subagent) if subagent:
                    pass
                case Retrying():
                    self._attempt = "" if self._shown else None
                case TextDelta(text):
                    self._add(text)
                case Replied(reply):
                    if not self._shown:  # its provider does not stream
                        self._add(reply.text)
                    if self._shown and reply.stop is Stop.LENGTH and not reply.calls:
                        self._gap = ""  # the next reply goes on, perhaps in the middle of a word
                    self._shown, self._attempt = [], None
                case Failed(result):
                    self._failure = OvenError(result.error)
                case Lagged():
                    self._failure = OvenError("Text was lost, as it was read too slowly.")

    def _add(self, text: str) -> None:
        if self._attempt is not None:
            shown, text = "".join(self._shown), self._attempt + text
            self._attempt = text if shown.startswith(text) else None
            if self._attempt is not None:
                return
            if text.startswith(shown):
                text = text.removeprefix(shown)
            else:
                self._shown = []
        if text:
            self._ready.append(text if self._shown else self._gap + text)
            self._shown.append(text)
            self._gap = "\n\n"
