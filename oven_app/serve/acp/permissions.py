"""Approvals and choices as permission requests, the one stable way to ask in an editor."""

from enum import Enum, auto
from typing import NamedTuple

from oven import Answer, Approval, Question
from oven.wording import fenced
from oven_app.serve.acp.calls import KINDS, change, new_id, title
from oven_app.serve.acp.content import diff_fields, markdown_content
from oven_app.serve.acp.jsonrpc import Json, RpcError, take
from oven_app.serve.acp.outlet import Outlet


class NoAnswer(Enum):
    CANCELLED = auto()
    WILL_BE_TYPED = auto()


class _Option(NamedTuple):
    name: str
    kind: str
    outcome: Answer | NoAnswer


async def ask_approval(outlet: Outlet, approval: Approval, workspace: str) -> Answer | NoAnswer:
    options = {"allow": _Option("Allow", "allow_once", Answer())}
    if rule := approval.rule:
        if approval.session:
            name = f"Allow {rule} for this session"
            options["session"] = _Option(name, "allow_always", Answer(session=True))
        options["always"] = _Option(f"Always allow {rule}", "allow_always", Answer(always=True))
    options["reject"] = _Option("Reject", "reject_once", Answer(False))
    call = diff_fields(approval.diff, workspace) if approval.diff else {"content": []}
    # A title is cut short, and nobody should approve what they cannot read.
    call["content"].append(markdown_content(f"{fenced(approval.subject)}\n\n{approval.reason}"))
    call |= {"title": title(approval.tool, approval.subject)}
    call |= {"kind": KINDS.get(approval.tool, "other")}
    await outlet.flush()
    if call_id := outlet.updates.calls.id_of(approval):
        return await _ask(outlet, {"toolCallId": call_id, **call}, options)
    return await _ask_apart(outlet, call, options)


async def ask_choice(outlet: Outlet, question: Question) -> Answer | NoAnswer:
    options = {
        str(number): _Option(choice, "allow_once", Answer(text=choice))
        for number, choice in enumerate(question.choices, 1)
    }
    options["other"] = _Option("Type an answer", "reject_once", NoAnswer.WILL_BE_TYPED)
    content = [markdown_content(question.body)] if question.body else []
    call = {"title": question.text, "kind": "think", "content": content}
    return await _ask_apart(outlet, call, options)


async def _ask_apart(outlet: Outlet, call: Json, options: dict[str, _Option]) -> Answer | NoAnswer:
    """The protocol asks only about tool calls, so any other request poses as one."""
    call = {"toolCallId": new_id(), **call}
    await outlet.flush({"sessionUpdate": "tool_call", "status": "pending", **call})
    status = "failed"
    try:
        outcome = await _ask(outlet, call, options)
        if outcome not in (Answer(False), NoAnswer.CANCELLED):
            status = "completed"
        return outcome
    finally:
        outlet.send_soon(change(call["toolCallId"], status=status))


async def _ask(outlet: Outlet, call: Json, options: dict[str, _Option]) -> Answer | NoAnswer:
    offered = [{"optionId": key, "name": o.name, "kind": o.kind} for key, o in options.items()]
    try:
        reply = await outlet.request("session/request_permission", toolCall=call, options=offered)
        outcome = take(reply, "outcome", dict)
        if outcome.get("outcome") == "cancelled":
            return NoAnswer.CANCELLED
        if (chosen := take(outcome, "optionId", str)) not in options:
            raise RpcError("It chose an option that was not offered.")
    except RpcError as error:
        return Answer(False, f"The editor could not ask the user: {error}")
    return options[chosen].outcome
