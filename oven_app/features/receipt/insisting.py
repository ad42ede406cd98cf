"""A small model shows its fix, or claims it, and takes it for made.

Told so in words, it claims the fix again. So it is asked with the server holding its answer to
a schema: an edit, or that it gives up. The exchange stays out of the history.
"""

import re
from collections.abc import Sequence

import trio
from attrs import evolve

from oven import AssistantMessage, Message, ProviderError, UserMessage
from oven.events import Replied
from oven.messages import Origin, ToolSpec
from oven.provider import ModelRequest
from oven.providers.held_calls import call_schema, closed_object
from oven_app import ExtensionApi
from oven_app.features.receipt.ledger import Ledger
from oven_app.models.current import CurrentModel

MAX_TIMES = 2  # in a turn
_NOTHING = "give_up"  # offered "no change wanted", a model takes it, believing the fix made
_QUESTION = (
    "<note>That changed no file. Make the change now with a call of file_edit, as JSON. If no file "
    f'should change, answer {{"name": "{_NOTHING}"}}.</note>'
)
# A 3B model cannot tell whether it was asked for a change, so the user's own words decide.
_ORDERS_CHANGE = (
    r"(?im)(?:^|[.,:;!?] |\b(?:please|(?:can|could) you) |\bfile and )"
    r"(?:fix|correct|repair|change|edit|update|rename|replace|remove|add|implement|refactor) "
)
_FORBIDS_CHANGE = (
    r"(?i)\b(?:not|don['’]t|never|without) (?:chang|edit|modif|touch|apply)\w*"
    r"(?! (?:the |any )?tests?\b)|\b(?:change|edit) no|\b(?:just|only) (?:show|tell|explain)"
)


async def owes_edit(api: ExtensionApi, ledger: Ledger) -> bool:
    """Whether a change was ordered and can be made, and none is made or its check fails."""
    if not (api.turn and not api.turn.denials and _editor(api)):
        return False
    if not _was_ordered(api.agent.history.messages):
        return False
    changes, checks, _ = await ledger.summary()
    if checks and checks[-1].outcome == "failed" and not checks[-1].stale:
        return True
    return not changes and (ledger.knows_all or not ledger.facts["has_run_program"])


async def with_the_edit_meant(
    api: ExtensionApi, ledger: Ledger, reply: AssistantMessage
) -> AssistantMessage:
    agent, tools, editor = api.agent, api.agent.visible_tools(), _editor(api)
    if not editor or ledger.times_insisted >= MAX_TIMES or not await owes_edit(api, ledger):
        return reply
    ledger.times_insisted += 1
    messages = (*agent.history.paired(), reply, UserMessage.of(_QUESTION, Origin.NOTE))
    schema = {"anyOf": [call_schema(editor), closed_object(name={"const": _NOTHING})]}
    request = ModelRequest(
        agent.system, tools, messages, agent.cache_key, reply_schema=schema, sampling=agent.sampling
    )
    try:
        answer = await agent.provider.complete(request, lambda event: None)
    except trio.Cancelled:
        agent.history.append(reply)  # the user has read it, and may refer to it
        agent.emit(Replied(reply))
        raise
    except ProviderError as error:
        api.warn(f"Could not ask the model whether it meant to change a file: {error}")
        return reply
    await api.service(CurrentModel).prices.count_discarded(agent.provider.model, answer.usage)
    edits = [call for call in answer.calls if call.name == "file_edit"]
    if not edits:
        ledger.times_insisted = MAX_TIMES
    return evolve(reply, parts=(*reply.parts, *edits))


def _editor(api: ExtensionApi) -> ToolSpec | None:
    return next((spec for spec in api.agent.visible_tools() if spec.name == "file_edit"), None)


def _was_ordered(messages: Sequence[Message]) -> bool:
    prompts = (m for m in reversed(messages) if isinstance(m, UserMessage))
    typed = next((m.typed for m in prompts if m.origin in (Origin.PROMPT, Origin.STEER)), "")
    return bool(re.search(_ORDERS_CHANGE, typed)) and not re.search(_FORBIDS_CHANGE, typed)
