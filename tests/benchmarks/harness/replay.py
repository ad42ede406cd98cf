"""A model server that costs a contender next to nothing.

Replies are encoded beforehand and leave in one write, times are taken at the socket, and no body
is parsed while the contender runs.
"""

import re
import time
from collections.abc import Callable, Sequence

from tests.servers import Request, Say, Usage
from tests.servers.loopback import (
    END_OF_BODY,
    Connection,
    HttpRequest,
    LoopbackServer,
    chunk,
    stream_head,
    whole_response,
)
from tests.servers.server import FORMATS, MODEL
from tests.servers.wire import Conversation, Prefix, Reply, Rules

_OFFERS_TOOLS = re.compile(rb'"tools":\s*\[\s*\{')


def encode(say: Say, api: str, serial: str) -> bytes:
    """A whole HTTP response, with one event in each chunk."""
    conversation = Conversation(MODEL, [], [Prefix("", 0)], 0)
    asked = {"stream_options": {"include_usage": True}}
    reply = Reply(say, say.usage or Usage(1000, 20), serial, Rules("replay"), conversation, asked)
    return b"".join([stream_head(), *map(chunk, FORMATS[api].events(reply)), END_OF_BODY])


class ReplayServer(LoopbackServer):
    """Plays one turn. Requests that offer no tools, as for a title, are not counted."""

    def __init__(
        self, api: str, replies: Sequence[Say], before_last_reply: Callable[[], None]
    ) -> None:
        super().__init__()
        self.received_at: list[float] = []
        self.replied_at: list[float] = []
        self.first: Request | None = None
        self.last: Request | None = None
        self._format = FORMATS[api]
        self._replies = [encode(say, api, f"{number:06}") for number, say in enumerate(replies)]
        self._side_reply = encode(Say("A title"), api, "side")
        self._before_last_reply = before_last_reply

    def respond(self, request: HttpRequest, connection: Connection) -> None:
        if (request.method, request.path) != ("POST", self._format.PATH):
            connection.send(whole_response(404, b""))
            return
        if not _OFFERS_TOOLS.search(request.raw):
            connection.send(self._side_reply)
            return
        step = len(self.received_at)
        self.received_at.append(request.received_at)
        self.last = Request(request, self._format)
        self.first = self.first or self.last
        if step >= len(self._replies):
            connection.send(whole_response(400, b'{"error":{"message":"the turn is over"}}'))
            return
        if step == len(self._replies) - 1:
            self._before_last_reply()
        self.replied_at.append(time.perf_counter())
        connection.send(self._replies[step])
