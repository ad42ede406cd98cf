"""What a user can type: a server's prompts as `/server:prompt`, its resources as `@server:uri`."""

import re
import shlex
from collections.abc import Mapping

import trio
from attrs import evolve

from oven import Answer, Request, ToolResult, UserMessage
from oven.messages import Part
from oven.wording import as_data
from oven_app import CommandError, ExtensionApi, Origin, Prompt, Text
from oven_app.extensions.unseen_calls import call_unseen
from oven_app.features.mcp.catalog import RemotePrompt
from oven_app.features.mcp.content import read_blocks
from oven_app.features.mcp.server import Server
from oven_app.features.mcp.tools import resource_reader
from oven_app.project.templates import slash_name

ATTACH_SECONDS = 6  # input handlers have ten in all
_MENTION = re.compile(r"(?<!\S)@([\w.-]+):(\w[\w+.-]*:\S*[^\s.,;:!?)])")


def command_name(server: Server, prompt: RemotePrompt) -> str:
    return slash_name(f"{server.name}:{prompt.name}")


def usage_of(prompt: RemotePrompt) -> str:
    names = prompt.arguments.items()
    return " ".join(name.upper() if needed else f"[{name.upper()}]" for name, needed in names)


async def run_prompt(server: Server, prompt: RemotePrompt, typed: str) -> Prompt:
    arguments = _arguments(prompt, typed)
    result = await server.request(lambda link, _: link.get_prompt(prompt.name, arguments))
    blocks = []
    for message in result["messages"]:
        if message["role"] == "assistant":
            blocks.append({"text": "[The next part is an example of your answer.]"})
        blocks.append(message["content"])
    return Prompt(*await read_blocks(blocks))


def _arguments(prompt: RemotePrompt, typed: str) -> dict[str, str]:
    """Words go to the arguments in order, the last taking the rest, or by `name=value`."""
    try:
        words = shlex.split(typed)
    except ValueError:  # an apostrophe
        words = typed.split()
    arguments, loose = {}, []
    for word in words:
        name, is_named, value = word.partition("=")
        if is_named and name in prompt.arguments:
            arguments[name] = value
        else:
            loose.append(word)
    open_names = [name for name in prompt.arguments if name not in arguments]
    if loose and not open_names:
        raise CommandError(f"Too many arguments. It takes {usage_of(prompt) or 'none'}.")
    if loose[len(open_names) :]:
        last = len(open_names) - 1
        loose = [*loose[:last], " ".join(loose[last:])]
    arguments.update(zip(open_names, loose, strict=False))
    if missing := [n for n, needed in prompt.arguments.items() if needed and n not in arguments]:
        raise CommandError(f"{missing[0].upper()} is missing. It takes {usage_of(prompt)}.")
    return arguments


async def attach_resources(
    api: ExtensionApi, servers: Mapping[str, Server], message: UserMessage
) -> UserMessage:
    if message.origin not in (Origin.PROMPT, Origin.STEER):
        return message
    deadline, parts = trio.current_time() + ATTACH_SECONDS, list[Part]()
    for name, uri in dict.fromkeys(_MENTION.findall(message.typed)):
        if name not in servers:
            continue
        result = ToolResult("The server was too slow.", is_error=True)
        with trio.move_on_at(deadline):
            result = await _read(api, servers[name], uri)
        if result.is_error:
            api.notify(f"{uri} was not attached. {result.text}")
        else:
            api.notify(f"Attached {uri} from {name}.")
            parts += [Text(f"@{name}:{uri} holds:\n{as_data(result.text)}"), *result.images]
    return evolve(message, parts=(*message.parts, *parts))


async def _read(api: ExtensionApi, server: Server, uri: str) -> ToolResult:
    """The mention stands for the user's approval. Deny rules and guards still hold."""

    async def approve(_: Request) -> Answer:
        return Answer()

    tool = resource_reader(server)
    reader = evolve(api.agent, tools=[tool])
    return await call_unseen(reader, tool.name, {"uri": uri}, call_id="mention", ask=approve)
