"""How many tokens the next request will have: the server's last count plus an estimate."""

from oven import Agent, AssistantMessage, Message
from oven.messages import BYTES_PER_TOKEN
from oven_app import to_json
from oven_app.models.tokens import estimate, estimate_text

MAX_DENSITY = 3.0


class Meter:
    """Follows one agent's history, and looks at each message once."""

    def __init__(self) -> None:
        self.density = 1.0  # real tokens for each estimated one
        self._followed: list[Message] | None = None

    def overhead(self, agent: Agent) -> int:
        """The estimate for the system prompt and the tools."""
        if agent.history.messages is not self._followed:
            self._start_over(agent)
        return estimate_text(agent.system) + self._tool_tokens

    def tokens(self, agent: Agent) -> int:
        overhead = self.overhead(agent)
        for message in agent.history.messages[self._seen :]:
            if isinstance(message, AssistantMessage):
                self._correct(message.usage.prompt, overhead)
            self._estimated += estimate(message)
            self._seen += 1
        counted, estimated_then = self._last_count or (0, -overhead)
        return counted + round((self._estimated - estimated_then) * self.density)

    def forget_counts(self, agent: Agent) -> None:
        """The history has shrunk since the server counted it."""
        self._start_over(agent)
        self._seen = len(agent.history.messages)
        self._estimated = sum(map(estimate, agent.history.messages))

    def _start_over(self, agent: Agent) -> None:
        self._followed = agent.history.messages
        self._tool_tokens = len(to_json(agent.visible_tools())) // BYTES_PER_TOKEN
        self._seen = self._estimated = 0
        self._last_count: tuple[int, int] | None = None

    def _correct(self, counted: int, overhead: int) -> None:
        expected = max(overhead + self._estimated, 1)
        # Far less means that the server reports no usage, or silently drops part of the prompt.
        if counted >= expected / 2:
            self._last_count = counted, self._estimated
            self.density = min(max(counted / expected, 1.0), MAX_DENSITY)
