"""One call of `bash`, with what every check of it needs to know."""

from oven import Mode, ToolContext
from oven.gate import Decision
from oven_app.safety.files import FileRules
from oven_app.safety.naming import Namer
from oven_app.safety.parts import Part
from oven_app.safety.policy import Policy
from oven_app.safety.rules import Rule
from oven_app.safety.shell import Script


class ShellCall:
    def __init__(
        self,
        policy: Policy,
        files: FileRules,
        context: ToolContext,
        script: Script,
        parts: list[Part],
        is_confined: bool,
    ) -> None:
        self.policy, self.files, self.context = policy, files, context
        self.command: str = context.arguments["command"]
        self.script, self.parts = script, parts
        self.is_confined = is_confined
        self.namer = Namer(policy.host, context.agent.workspace, parts)
        self.rights = context.agent.rights
        # An allow rule was given with the right to write in mind.
        self._allowed = [] if self.rights is Mode.ASK else policy.rules(Decision.RUN, "bash")
        self.allows_all = any(not rule.pattern for rule in self._allowed)

    def allowing(self, part: Part) -> list[Rule]:
        return [r for r in self._allowed if not r.pattern or r.matches_command(part.for_allowing)]
