"""A connection that ends when `/worktree` has a new folder for the conversation."""

from typing import Any

from oven_app import Command, Reply, Shutdown, Slash
from oven_tui.ui.connection import LocalConnection


class MovingConnection(LocalConnection):
    def __init__(self, **keywords: Any) -> None:
        super().__init__(**keywords)
        self._keywords = keywords
        self.next_keywords: dict[str, Any] | None = None  # of the app to go on with

    async def send(self, command: Command) -> Any:
        reply = await super().send(command)
        match command, reply, self._state:
            case Slash("worktree"), Reply(data={"worktree": folder}), state if state:
                # A copy, so that it is the latest session of its folder.
                session = {"session": state.session_id if state.saved else None}
                place = {"cwd": folder, "continue_latest": False, "fork": state.saved}
                self.next_keywords = self._keywords | session | place | {"mode": state.mode.value}
                await super().send(Shutdown())
        return reply
