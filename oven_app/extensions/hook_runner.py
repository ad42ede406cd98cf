"""Running a command that the user set up as a hook, outside the sandbox and with secrets masked."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import trio

from oven.host.protocol import Talk, cannot_talk
from oven.timeouts import Timeout
from oven.tools.output import Output, pump
from oven.tools.shell import command_environment
from oven_app.extensions.api import ExtensionApi
from oven_app.extensions.services import Catalog

MAX_REPLY_BYTES = 10_000_000


class HookRun(NamedTuple):
    code: int | None  # None if it timed out
    output: str  # only its errors, if it was given an input
    reply: str = ""  # and then its standard output


async def run_hook(
    api: ExtensionApi,
    command: str,
    variables: Mapping[str, str],
    timeout: float,
    data: bytes | None = None,
) -> HookRun:
    """Facts reach it as variables or as its input, so that nothing in them is taken for shell."""
    host, cwd = api.service(Catalog).masking(api.host), api.agent.workspace
    argv, env = ["bash", "-c", command], {**command_environment(host.environ, cwd), **variables}
    output, reply, code = Output(), bytearray(), None
    if any("\0" in text for text in (command, *variables.values())):
        return HookRun(1, "Its command or a variable holds a NUL.")
    with Timeout(timeout):
        if data is None:
            async with host.spawn(argv, cwd=cwd, env=env) as process:
                await pump(process, output, lambda _: None)
                code = await process.wait()
        elif not hasattr(api.host, "talk"):
            raise cannot_talk()
        else:
            async with host.talk(argv, cwd=cwd, env=env, replies=True) as talk:
                code = await _converse(talk, data, output, reply)
    return HookRun(code, output.take().rstrip("\n"), reply.decode(errors="replace"))


async def _converse(talk: Talk, data: bytes, errors: Output, reply: bytearray) -> int:
    async def send() -> None:
        with suppress(trio.BrokenResourceError):  # many hooks never read their input
            async with talk.input:
                await talk.input.send_all(data)

    async def receive() -> None:
        assert talk.replies
        async for chunk in talk.replies:
            reply.extend(chunk[: MAX_REPLY_BYTES - len(reply)])

    async with trio.open_nursery() as nursery:
        nursery.start_soon(send)
        nursery.start_soon(receive)
        await pump(talk.process, errors, lambda _: None)
        code = await talk.process.wait()
        # What it left running in the background may hold the pipes open.
        nursery.cancel_scope.relative_deadline = 1
    return code
