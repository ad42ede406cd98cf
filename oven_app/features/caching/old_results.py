"""Replacing old, bulky results with the ids by which `recall` brings them back."""

from attrs import evolve

from oven import AssistantMessage, ToolResult
from oven.wording import count
from oven_app import ExtensionApi
from oven_app.models.tokens import estimate

RECENT_RESULTS = 10  # stay, however large
BULKY_TOKENS = 500
WORTHWHILE_TOKENS = 5_000  # for less, one step to recall something costs more than is saved
# Their results tell the model how to work, so it would not know that it lacks them.
INSTRUCTING_TOOLS = ("skill_read", "ask_user", "plan_submit", "tool_search", "memory_read")


async def set_aside(api: ExtensionApi) -> None:
    if not any(spec.name == "recall" for spec in api.agent.visible_tools()):
        return
    results: list[tuple[int, ToolResult]] = []
    instructing: set[str] = set()
    for number, message in api.session.timeline.numbered_messages():
        if isinstance(message, AssistantMessage):
            instructing = {call.id for call in message.calls if call.name in INSTRUCTING_TOOLS}
        elif isinstance(message, ToolResult) and message.call_id not in instructing:
            results.append((number, message))
    swaps = [
        (result, _stand_in(number, result))
        for number, result in results[:-RECENT_RESULTS]
        if estimate(result) >= BULKY_TOKENS
    ]
    saved = sum(estimate(original) - estimate(stand_in) for original, stand_in in swaps)
    if saved < WORTHWHILE_TOKENS:
        return
    api.session.amend(swaps)
    await api.history_changed("set aside")
    api.notify(
        f"The provider's cache had lapsed, so {count(len(swaps), 'old result')} (about {saved:,} "
        "tokens) were set aside. The model can recall them."
    )


def _stand_in(number: int, result: ToolResult) -> ToolResult:
    # Without its digest, a file no longer counts as read, so it is not overwritten from memory.
    details = {name: value for name, value in result.details.items() if name != "digest"}
    about = f" ({result.summary})" if result.summary else ""
    text = f'[Old result{about} set aside. recall(id="m{number}") has it.]'
    details |= {"set_aside": True}
    return evolve(result, text=text, asides=(text,), images=(), diff="", details=details)
