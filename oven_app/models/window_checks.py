"""Telling the user when the window is too small, is only assumed, or is silently cut."""

from oven import Agent, AssistantMessage, Message
from oven.transcript import plain_text
from oven_app.models.connection import ASSUMED_WINDOW, FROM_SERVER
from oven_app.models.current import CurrentModel

SMALL_WINDOW = 8_192
# No server has a window this small, so a count below it is no count of a cut prompt.
PLAUSIBLE_PROMPT = 1_000
MAX_CHARS_PER_TOKEN = 8  # twice what is usual

HOW_TO_RAISE = (
    "Start the server with a larger one (Ollama: OLLAMA_CONTEXT_LENGTH=64000, llama.cpp: -c)."
)


class WindowChecks:
    def __init__(self, current: CurrentModel) -> None:
        self._current = current
        self._followed: list[Message] = []
        self._seen = self._chars = 0

    def check_size(self, *_: object) -> None:
        api, window = self._current.api, self._current.window
        model = api.state.model
        if window.source == FROM_SERVER and window.tokens < SMALL_WINDOW:
            api.warn(f"{model} has a window of only {window.tokens:,} tokens. {HOW_TO_RAISE}")
        elif (
            window == ASSUMED_WINDOW and api.state.context_tokens > api.state.context_window / 4 > 0
        ):
            api.warn(
                f"The window of {model} is not known, so {window.tokens:,} tokens are assumed. "
                "Set `context_window` if that is wrong."
            )

    def check_for_cuts(self, agent: Agent, reply: AssistantMessage) -> AssistantMessage:
        connection, counted = self._current.connection, reply.usage.prompt
        is_local = connection and connection.is_local
        is_comparable = agent.is_main and is_local and counted >= PLAUSIBLE_PROMPT
        if is_comparable and self._chars_sent(agent) > counted * MAX_CHARS_PER_TOKEN:
            self._current.api.warn(
                f"{reply.model} read far fewer tokens than were sent: it seems to drop what "
                f"does not fit its window. {HOW_TO_RAISE} Or set `context_window` to its size."
            )
        return reply

    def _chars_sent(self, agent: Agent) -> int:
        """Looks at each message once."""
        if (messages := agent.history.messages) is not self._followed:
            self._followed, self._seen, self._chars = messages, 0, 0
        self._chars += sum(len(plain_text(message)) for message in messages[self._seen :])
        self._seen = len(messages)
        return len(agent.system) + self._chars
