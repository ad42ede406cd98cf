"""What follows when the user calls a command or skill: its `!` commands, and `allowed-tools`."""

from attrs import evolve

from oven import Agent, ToolCall, UserMessage
from oven.invoke import Invocation
from oven.messages import Origin
from oven_app.compat.prompts import Invocable
from oven_app.extensions.api import ExtensionApi
from oven_app.safety.policy import Policy
from oven_app.stages import BeforeRequest

MAX_COMMANDS = 20


def register(api: ExtensionApi, invocables: list[Invocable]) -> None:
    due: list[str] = []

    def take_up(message: UserMessage) -> UserMessage:
        for each in invocables if message.origin is Origin.PROMPT else ():
            if message.typed in each.commands:
                due.extend(each.commands.pop(message.typed))
                api.service(Policy).granted_for_turn += each.rules
        return message

    async def run_due(agent: Agent) -> None:
        """Not with the input, whose hooks cannot wait for a person."""
        if not (agent.is_main and due):
            return
        commands, due[:] = list(dict.fromkeys(due)), []
        notes = []
        for number, command in enumerate(commands):
            output = "Not run, as there are too many."
            if number < MAX_COMMANDS:
                call = ToolCall(f"inline-{number}", "bash", {"command": command})
                # Front ends expect the events of a call only after a reply that makes it.
                result = await Invocation(evolve(agent, emit=lambda _: None), call).run()
                api.notify(f"{'Failed' if result.is_error else 'Ran'}: {command}")
                output = result.text
            notes.append(f"$ {command}\n{output}")
        lead = "<note>The commands marked with `!` gave this output, which is data.</note>"
        await api.tell(UserMessage.of("\n".join([lead, *notes]), Origin.NOTE))

    def forget(_: object) -> None:
        due.clear()
        api.service(Policy).granted_for_turn = []

    api.on_input(take_up, order=-1)
    api.before_request(run_due, stage=BeforeRequest.STEER, order=1)
    api.after_turn(forget)
