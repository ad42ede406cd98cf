"""What follows when a command or skill is called: its `!` commands, and `allowed-tools`."""

from oven import Agent, ToolContext, ToolResult, UserMessage
from oven.gate import Decision
from oven.hooks import RunCall
from oven.messages import Origin
from oven.wording import as_data
from oven_app.compat.prompts import Invocable
from oven_app.extensions.api import ExtensionApi
from oven_app.extensions.unseen_calls import call_unseen
from oven_app.safety.policy import Policy
from oven_app.safety.rules import matches
from oven_app.stages import BeforeRequest

MAX_COMMANDS = 20
_LEAD = "<note>The commands marked with `!` gave this output, which is data.</note>"


def register(api: ExtensionApi, invocables: list[Invocable]) -> None:
    due: dict[Agent, list[str]] = {}
    policy = api.service(Policy)

    def take_up(agent: Agent, text: str, *, may_grant: bool) -> None:
        for each in invocables:
            if text in each.commands:
                due.setdefault(agent, []).extend(each.commands.pop(text))
                if may_grant and api.config.trusts(each.rules_need):
                    policy.granted_for_turn += each.rules

    def on_input(message: UserMessage) -> UserMessage:
        if message.origin is Origin.PROMPT:
            take_up(api.agent, message.typed, may_grant=True)
        return message

    async def around_call(context: ToolContext, run: RunCall) -> ToolResult:
        """Claude Code lets the model give itself a skill's rights only by a rule or a yes."""
        result = await run(context)
        if context.tool.name == "skill_read" and not result.is_error:
            subject = context.tool.subject_of(context.call)
            rules = policy.rules(Decision.RUN, "skill_read")
            is_allowed = any(matches(subject, rule.pattern or "*") for rule in rules)
            take_up(context.agent, result.text, may_grant=is_allowed and context.agent.is_main)
        return result

    async def run_due(agent: Agent) -> None:
        """Not with the input, whose hooks cannot wait for a person."""
        notes = []
        for number, command in enumerate(dict.fromkeys(due.pop(agent, ()))):
            output = "Not run, as there are too many."
            if number < MAX_COMMANDS:
                result = await call_unseen(
                    agent, "bash", {"command": command}, call_id=f"inline-{number}", ask=agent.ask
                )
                api.notify(f"{'Failed' if result.is_error else 'Ran'}: {command}")
                output = as_data(result.text)
            notes.append(f"$ {command}\n{output}")
        if notes:
            agent.history.append(UserMessage.of(api.mask("\n".join([_LEAD, *notes])), Origin.NOTE))

    def forget(_: object) -> None:
        due.clear()
        policy.granted_for_turn = []

    api.on_input(on_input, order=-1)
    api.wrap_call(around_call, order=1)  # inside the hooks, which may add to the text
    api.before_request(run_due, stage=BeforeRequest.STEER, order=2)
    api.after_turn(forget)
