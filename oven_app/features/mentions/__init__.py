"""`@file` in a prompt: completed from a few of its letters, and attached when sent."""

import re

from attrs import frozen

from oven import UserMessage
from oven.messages import Origin
from oven_app.commands import Command, Reply
from oven_app.extensions.api import ExtensionApi


@frozen
class CompleteMention(Command):
    """What `Complete` becomes when its line ends in a mention."""

    line: str


def half_typed(line: str) -> re.Match[str] | None:
    return re.search(r'(?<!\S)@("[^"\n]*|\S*)\Z', line) if "@" in line else None


def register(api: ExtensionApi) -> None:
    async def complete(command: CompleteMention) -> Reply:
        from oven_app.features.mentions.finding import Finder

        if not (mention := half_typed(command.line)):
            return Reply()
        finder = api.shared("mention finder", lambda: Finder(api.host, api.agent.workspace))
        before, typed = command.line[: mention.start()], mention[1].strip('"')
        return Reply(choices=await finder.choices(before, typed))

    async def attach(message: UserMessage) -> UserMessage:
        if message.origin not in (Origin.PROMPT, Origin.STEER) or "@" not in message.typed:
            return message
        from oven_app.features.mentions.attaching import with_attachments

        return await with_attachments(api, message)

    api.add_command(CompleteMention, complete)
    api.on_input(attach)
