"""What an extension can do and show."""

from typing import Any

from attrs import evolve

from oven import Agent, Answer, History, Provider, Request, UserMessage
from oven.events import Event, Notice
from oven_app.commands import Command
from oven_app.extensions.access import Access
from oven_app.extensions.containment import as_rows
from oven_app.mailbox import Letter
from oven_app.state import Panel


class Acting(Access):
    """Doing and showing things."""

    async def send(self, command: Command) -> Any:
        """As a front end would. From a turn or a hook, never await an exclusive command."""
        return await self._runtime.mailbox.send(command)

    def post(self, command: Command) -> None:
        """Like `send`, but nobody waits: the reply is dropped, and so is an error."""
        self._runtime.mailbox.post(Letter(command))

    async def tell(self, message: UserMessage) -> None:
        """Add to the history on the user's behalf, through the input hooks. Starts no turn."""
        await self._runtime.hear(message)

    def publish(self, event: Event) -> None:
        """Give an event to every observer."""
        self._runtime.bus.publish(event)

    def notify(self, text: str) -> None:
        """Tell the user something."""
        self.publish(Notice(text))

    def warn(self, text: str) -> None:
        """Like `notify`, but also kept in the state, and said only once."""
        self._runtime.warn(text)

    async def ask(self, request: Request) -> Answer:
        """Where nobody can answer, the answer is no."""
        return await self.agent.ask(request) if self.agent.ask else Answer(allow=False)

    def new_agent(self, agent_id: str, **changes: Any) -> Agent:
        """An agent like the main one, with its own history and nobody to ask.

        Its events carry its id, and its usage counts in the session's.
        """
        emit = self._runtime.emitter(agent_id)
        fresh = evolve(self.agent, id=agent_id, history=History(), ask=None, emit=emit, steps=0)
        return evolve(fresh, **changes)

    def use_provider(self, provider: Provider) -> None:
        """For the main agent, from its next step on. The app closes it in the end."""
        self._runtime.use_provider(provider)

    async def open_session(self, session_id: str | None = None) -> None:
        """Go over to another session, by default a new one. Only from an exclusive handler."""
        await self._runtime.open_session(session_id)

    async def history_changed(self, cause: str) -> None:
        """Call after rewinding or replacing the session's history."""
        await self._runtime.history_changed(cause)

    def update_state(self, **fields: Any) -> None:
        """Set fields of `AppState` that this feature looks after, such as `context_tokens`."""
        self._runtime.update_state(**fields)

    def set_status(self, text: str | None) -> None:
        """This extension's item in the status line."""
        self._show("status", None if text is None else str(text))

    def set_panel(self, panel: Panel | None) -> None:
        """This extension's short list that stays in view."""
        self._show("panels", panel and Panel(str(panel.title), as_rows(panel.rows)))

    def set_slice(self, value: object) -> None:
        """This extension's entry in `AppState.slices`: any value with a JSON form."""
        self._show("slices", value)

    def _show(self, field: str, value: object) -> None:
        self._version.shown[field] = value
        shown = {**getattr(self.state, field), self.name: value}
        self.update_state(**{field: {name: item for name, item in shown.items() if item}})
