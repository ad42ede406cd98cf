"""Which model to talk to."""

from typing import Literal

from attrs import field, frozen
from oven.providers import Endpoint, connect

from oven_app.config.settings import positive
from oven_app.extensions.api import ExtensionApi


@frozen
class ModelSettings:
    model: str = ""
    base_url: str = ""
    api: Literal["openai-chat", "openai-responses", "anthropic"] = "openai-chat"
    api_key: str = field(default="", repr=False)
    context_window: int | None = field(default=None, validator=positive)
    idle_timeout: float = field(default=300.0, validator=positive)


def register(api: ExtensionApi) -> None:
    settings = api.config.read(ModelSettings)
    if settings.model and settings.base_url and not api.state.model:
        endpoint = Endpoint(
            api=settings.api,
            base_url=settings.base_url,
            model=settings.model,
            key=settings.api_key,
            idle_timeout=settings.idle_timeout,
            first_event_timeout=settings.idle_timeout,
        )
        api.use_provider(connect(endpoint))
    api.update_state(context_window=settings.context_window or 0)
