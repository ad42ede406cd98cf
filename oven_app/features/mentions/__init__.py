"""`@file` in a prompt: completed from a few of its letters, and attached when sent."""

import re
from typing import TYPE_CHECKING

from oven import UserMessage
from oven.lazy import lazy_from
from oven_app import Choice, ExtensionApi, Origin
from oven_app.extensions.services import Completer

if TYPE_CHECKING:
    from oven_app.features.mentions import attaching, finding
else:
    attaching, finding = lazy_from(__name__, "attaching finding")


def register(api: ExtensionApi) -> None:
    async def complete(line: str) -> tuple[Choice, ...] | None:
        if not (mention := re.search(r'(?<!\S)@("[^"\n]*|\S*)\Z', line)):
            return None
        finder = api.shared("mention finder", lambda: finding.Finder(api.host, api.agent.workspace))
        before, typed = line[: mention.start()], mention[1].strip('"')
        return await finder.choices(before, typed)

    async def attach(message: UserMessage) -> UserMessage:
        if message.origin not in (Origin.PROMPT, Origin.STEER) or "@" not in message.typed:
            return message
        return await attaching.with_attachments(api, message)

    api.provide(Completer(complete))
    api.on_input(attach)
