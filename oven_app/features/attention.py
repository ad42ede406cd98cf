"""The settings for how a front end calls its user back."""

from typing import Literal

from oven.frozen import frozen
from oven_app import ExtensionApi


@frozen
class AttentionSettings:
    notify: Literal["auto", "bell", "off"] = "auto"  # how the UI calls you when you are away
    notify_after: float = 15  # the seconds that a turn must last for its end to call you


def register(api: ExtensionApi) -> None:
    settings = api.config.read(AttentionSettings)
    if api.has_front_end:
        api.set_slice({"notify": settings.notify, "notify_after": settings.notify_after})
