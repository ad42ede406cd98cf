"""`/btw`: a side question, answered from a copy of the conversation while the turn goes on."""

import trio
from attrs import evolve

from oven import Agent, History, ToolResult, UserMessage
from oven_app import CommandError, ExtensionApi, Reply

TASK = """\
<note>The user has a side question. The work goes on elsewhere, so do not take it up. Answer \
briefly, from what you know and have seen. Call no tools.</note>"""
STILL_RUNNING = "This call has not ended yet."
NO_TOOLS = "No tool runs for a side question. Answer in words, or say that you do not know."
ATTEMPTS = 2
STOP = "--stop"


def register(api: ExtensionApi) -> None:
    waiting: set[trio.CancelScope] = set()

    def show_waiting() -> None:
        api.set_status("answering /btw" if waiting else None)
        api.set_slice(len(waiting) or None)

    async def btw(question: str) -> Reply:
        if not question:
            raise CommandError("Add the question, as in: /btw what does that flag do?")
        if question == STOP:
            for scope in waiting:
                scope.cancel()
            return Reply("" if waiting else "No side question is waiting for its answer.")
        with trio.CancelScope() as scope:
            waiting.add(scope)
            show_waiting()
            try:
                answer = await _answer(_copy_of_main_agent(api), api.mask(question))
            finally:
                waiting.remove(scope)
                show_waiting()
        if scope.cancelled_caught:
            return Reply("Stopped the side question.")
        return Reply(
            f"{answer}\n\n*A side answer: the conversation does not keep it.*", True, data=answer
        )

    description = "Ask on the side, without interrupting or adding to the conversation"
    api.add_slash_command("btw", description, btw, usage=f"QUESTION|{STOP}")


def _copy_of_main_agent(api: ExtensionApi) -> Agent:
    """Its request starts as the main agent's does, tools and all, and so reads from the cache."""
    main = api.agent
    history = History(main.history.messages)
    for unanswered in history.paired()[len(history.messages) :]:
        assert isinstance(unanswered, ToolResult)
        history.append(ToolResult(STILL_RUNNING, call_id=unanswered.call_id))
    hooks = evolve(main.hooks, hide_tool=(), on_provider_error=())
    shown = [tool for tool in main.tools if not main.hides(tool)]
    return api.new_agent("btw", history=history, hooks=hooks, tools=shown)


async def _answer(agent: Agent, question: str) -> str:
    agent.history.append(UserMessage.of(f"{TASK}\n\n{question}"))
    for _ in range(ATTEMPTS):
        reply = await agent.reply()
        if not reply.calls:
            break
        for call in reply.calls:
            agent.history.append(ToolResult(NO_TOOLS, is_error=True, call_id=call.id))
    if not reply.text.strip():
        raise CommandError("The model had no answer without its tools. Ask in the conversation.")
    return reply.text.strip()
