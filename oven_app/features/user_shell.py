"""`!command`: the user's own command, run unconfined and shown to the model."""

import os
from typing import TYPE_CHECKING

import trio
from attrs import evolve

from oven import ToolCall, ToolError, ToolResult, UserMessage
from oven.errors import explain
from oven.events import CallEnded, CallStarted, OutputDelta
from oven.invoke import MAX_RESULT_CHARS
from oven.lazy import lazy
from oven.messages import Origin, Text
from oven.tools.jobs import Jobs
from oven.tools.shell import run_command
from oven_app.commands import Reply, Shell
from oven_app.extensions.api import ExtensionApi
from oven_app.extensions.services import Catalog

if TYPE_CHECKING:
    from oven_app import filtering
else:
    filtering = lazy("oven_app.filtering")


def register(api: ExtensionApi) -> None:
    async def run(shell: Shell) -> Reply:
        # The events of a call, so that front ends show it as they show the model's commands.
        call = ToolCall(f"user_{os.urandom(4).hex()}", "!", {"command": shell.command})
        started = trio.current_time()
        api.publish(CallStarted(call, shell.command))
        result = ToolResult("Cancelled.", True, summary="cancelled", details={"cancelled": True})
        try:
            whole = await run_command(
                api.service(Catalog).masking(api.host),
                shell.command,
                api.agent.workspace,
                timeout=None,
                progress=lambda text: api.publish(OutputDelta(text, call.id)),
                jobs=api.service(Jobs),
            )
            text = await trio.to_thread.run_sync(
                lambda: filtering.excerpt(whole.text, MAX_RESULT_CHARS), abandon_on_cancel=True
            )
            result = evolve(whole, text=text)
        except (ToolError, OSError) as error:
            result = ToolResult(explain(error), is_error=True)
        finally:
            result = evolve(result, call_id=call.id)
            api.publish(CallEnded(call, shell.command, result, trio.current_time() - started))
        # Outside the note: the model takes a note for oven's own word, and anyone can write output.
        said = result.text.replace("<note>", "<note\\>") or "(no output)"
        output = Text(f"<note>The user ran that command. Its output follows.</note>\n{said}")
        await api.tell(UserMessage((Text(f"!{shell.command}"), output), Origin.SHELL))
        return Reply(data=result)

    api.add_command(Shell, run, exclusive=True)
