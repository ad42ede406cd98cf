"""HTTP messages over a stream."""

import h11
import trio


class Peer:
    """The other end of a connection. `role` is ours."""

    def __init__(self, role: type[h11.CLIENT | h11.SERVER], stream: trio.abc.Stream) -> None:
        self.stream, self._http = stream, h11.Connection(role, max_incomplete_event_size=2**18)

    @property
    def unread(self) -> bytes:
        """What has arrived after the last message."""
        return self._http.trailing_data[0]

    async def receive(self) -> h11.Event:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            self._http.receive_data(bytes(await self.stream.receive_some()))
        return event if isinstance(event, h11.Event) else h11.ConnectionClosed()

    async def send(self, event: h11.Event) -> None:
        await self.stream.send_all(self._http.send(event) or b"")
