"""Plan mode: the model changes nothing until the user has approved its plan."""

from attrs import evolve

from oven import Agent, Capability, Mode, Question, Tool, ToolContext, ToolError, ToolResult, tool
from oven.frozen import frozen
from oven_app import ExtensionApi, Prompt, Record, Reply, SetMode, Steer, TurnResult
from oven_app.features.plan.checklist import Checklist, TodoList, lost_in_compaction
from oven_app.stages import Section

APPROVE, REVISE, DROP = "Approve", "Revise", "Drop"
_YES = {"approve", "yes", "y"}
_NO = {"drop", "no", "n", ""}

PLANNING = """\
Plan mode. Explore first, list the steps with todo_write, then {offer}. Name the files to change \
and how you will check the result. A question that needs no change needs no plan."""
CARRYING_OUT = """\
The user approved your plan. Carry it out, and keep the checklist current with todo_write as each \
step starts and ends."""


@frozen
class ApprovedPlan(Record):
    carried = rewinds = True
    text: str


class Planner:
    def __init__(self, api: ExtensionApi) -> None:
        self._api, self._gate = api, api.agent.gate
        self.checklist = Checklist(api)

    def instructions(self) -> str:
        if self._gate.mode is not Mode.PLAN:
            return ""
        if self._gate.plan_approved:
            return CARRYING_OUT
        offer = "offer the plan with plan_submit" if self._api.attended else "answer with the plan"
        return PLANNING.format(offer=offer)

    def is_not_planning(self, agent: Agent) -> bool:
        return not (agent.is_main and self._gate.mode is Mode.PLAN)

    def on_history(self, cause: str) -> None:
        # An approval was given for one conversation as it stood.
        if cause in ("session", "undo"):
            self._set_approved(False)
        self.checklist.show()

    def remind(self, agent: Agent) -> None:
        if not agent.is_main:
            return
        self._set_approved(self._gate.plan_approved)  # a change of mode may have ended it
        plan = self._api.session.latest(ApprovedPlan)
        if plan and self._gate.plan_approved and lost_in_compaction(agent, "approved plan"):
            agent.note(f"The approved plan:\n{plan.text}", "approved plan")
        self.checklist.remind(agent)

    async def after_turn(self, result: TurnResult) -> None:
        todos = self.checklist.current
        is_done = todos.is_done if todos.items else result.status == "completed"
        if self._gate.plan_approved and is_done:
            await self._api.send(SetMode(Mode.AGENT))
            self._api.notify("The plan is done, so the mode is now agent.")
        self._set_approved(self._gate.plan_approved)

    async def slash_plan(self, request: str) -> Reply | Prompt:
        self._set_approved(False)
        reply: Reply = await self._api.send(SetMode(Mode.PLAN))
        return Steer(request) if request else reply

    def submit_tool(self) -> Tool:
        @tool(Capability.READ, asks_user=True, subject="title")
        async def plan_submit(context: ToolContext, plan: str, title: str = "") -> ToolResult:
            """Offer your plan, in Markdown, for the user to approve, revise or drop."""
            if not plan.strip():
                raise ToolError("The plan is empty. Write out its steps.")
            answer = await context.ask(
                Question("Carry out this plan?", (APPROVE, REVISE, DROP), plan)
            )
            words = answer.text.strip().lower()
            if answer.allow and (words in _YES or not words):
                return self._approve(plan)
            self._set_approved(False)
            if words in _NO:
                self.checklist.save(TodoList())
                return ToolResult("The user dropped the plan. Stop here.", summary="dropped")
            if words == REVISE.lower():
                answer = await context.ask(Question("What should change?"))
            wishes = answer.text or "They did not say what; ask them."
            return ToolResult(f"Not approved. Revise and submit again: {wishes}", summary="revise")

        return plan_submit

    def _approve(self, plan: str) -> ToolResult:
        self._api.session.append(ApprovedPlan(plan))
        self._set_approved(self._gate.mode is Mode.PLAN)
        details = {"approved": True}
        return ToolResult("The user approved the plan.", summary="approved", details=details)

    def _set_approved(self, approved: bool) -> None:
        self._gate.plan_approved = approved
        self._api.set_status("plan approved" if approved else None)


def register(api: ExtensionApi) -> None:
    planner = Planner(api)
    for own in (planner.checklist.as_tool(), planner.submit_tool()):
        api.add_tool(evolve(own, hidden_from=planner.is_not_planning))
    api.add_fragment("plan", planner.instructions, stage=Section.SESSION, live=True)
    api.before_request(planner.remind)
    api.on_input(planner.checklist.hide_if_done)
    api.on_history(planner.on_history)
    api.after_turn(planner.after_turn)
    api.add_slash_command(
        "plan", "Plan before changing anything", planner.slash_plan, usage="[request]"
    )
