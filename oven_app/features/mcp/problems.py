"""What can go wrong with a server. Each text continues a sentence that starts with its name."""

from oven import OvenError


class Problem(OvenError):
    pass


class HandshakeRefused(Problem):
    """It may speak only the protocol that has no handshake."""

    may_be_sse = False  # or only the older transport


class Lost(Problem):
    """The connection is of no more use."""

    def __init__(self, text: str, *, was_received: bool = True) -> None:
        super().__init__(text)
        self.was_received = was_received  # whether the server may have acted on the request


class NeedsLogin(Problem):
    def __init__(self, challenge: object) -> None:
        super().__init__("needs a login")
        self.challenge = challenge  # names the authorisation server and the scopes
