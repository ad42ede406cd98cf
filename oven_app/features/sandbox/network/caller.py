"""One confined command as the proxy knows it, from its start to its last process's end."""

from collections.abc import Iterator
from contextlib import contextmanager

import trio

from oven import ToolContext
from oven_app.safety.rules import Rule

MAX_NOTES = 5  # for one command


class Caller:
    def __init__(self, context: ToolContext, notes: list[str]) -> None:
        self.agent, self.call = context.agent, context.call
        self.command: str = context.arguments.get("command", "")
        self.granted: list[Rule] = []  # the user's "yes" lasts for the command
        self.refused: dict[Rule, str] = {}  # and so does a "no", or each retry would ask
        self.waits_for: Rule | None = None
        self.ports: set[int] = set()  # open to it, where localhost is the machine's own
        self._notes, self._said = notes, set[str]()
        self._connections: set[trio.CancelScope] = set()

    @property
    def was_stopped(self) -> bool:
        """Whether the proxy has refused or failed one of its connections."""
        return bool(self._said)

    def tell(self, note: str) -> bool:
        """Adds to the agent's next result of a command or job. False if it is not news."""
        if note in self._said or len(self._said) >= MAX_NOTES:
            return False
        self._said.add(note)
        self._notes.append(note)
        return True

    @contextmanager
    def connection(self) -> Iterator[None]:
        with trio.CancelScope() as scope:
            self._connections.add(scope)
            try:
                yield
            finally:
                self._connections.remove(scope)

    def end(self) -> None:
        """Closes its connections, which also withdraws a question about one."""
        if rule := self.waits_for:
            self.tell(f"The command ended before the user answered whether to allow {rule}.")
        for scope in self._connections:
            scope.cancel()
