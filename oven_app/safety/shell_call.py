"""One call of `bash`, with what every check of it needs to know."""

from attrs import define

from oven import Mode, ToolContext
from oven.gate import Decision
from oven_app.safety.files import FileRules
from oven_app.safety.parts import Part
from oven_app.safety.path_expansion import PathExpander
from oven_app.safety.policy import Policy
from oven_app.safety.rules import Rule
from oven_app.safety.shell import Script


@define(slots=False)
class ShellCall:
    policy: Policy
    files: FileRules
    context: ToolContext
    script: Script
    parts: list[Part]
    is_confined: bool

    def __attrs_post_init__(self) -> None:
        policy, agent = self.policy, self.context.agent
        self.expander = PathExpander(policy.host, agent.workspace, self.parts)
        self.rights = agent.rights
        # Allow rules do not count in a read-only mode, as the commands they allow may write.
        self._allowed = [] if self.rights is Mode.ASK else policy.rules(Decision.RUN, "bash")
        if self.context.arguments.get("unsandboxed") or policy.is_sent_out(self.context):
            self._allowed = [rule for rule in self._allowed if rule.lifts_sandbox]
        self.allows_all = any(not rule.pattern for rule in self._allowed)

    def rules_allowing(self, part: Part) -> list[Rule]:
        return [r for r in self._allowed if not r.pattern or r.matches_command(part.words_to_allow)]
