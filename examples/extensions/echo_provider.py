"""A provider: with `--model echo/loud`, the model shouts your prompt back."""

from oven import ModelRequest
from oven.events import Emit
from oven_app import AssistantMessage, ExtensionApi, Origin, Text, TextDelta, Usage, UserMessage


class Echo:
    def __init__(self, model_id: str) -> None:
        self.model = f"echo/{model_id}"

    async def complete(self, request: ModelRequest, emit: Emit) -> AssistantMessage:
        prompts = [
            message.typed
            for message in request.messages
            if isinstance(message, UserMessage) and message.origin is not Origin.NOTE
        ]
        text = prompts[-1].upper() if self.model == "echo/loud" else prompts[-1]
        emit(TextDelta(text))
        return AssistantMessage((Text(text),), usage=Usage(cost=0.0), model=self.model)

    async def aclose(self) -> None:
        """A real provider closes its connections here."""


def register(api: ExtensionApi) -> None:
    api.add_provider("echo", Echo)
