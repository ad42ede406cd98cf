"""The model's way to put a question to the user."""

from collections.abc import Sequence

from oven.asking import Question
from oven.messages import ToolResult
from oven.tooling import Capability, ToolContext, tool


@tool(Capability.READ, subject="question", asks_user=True)
async def ask_user(context: ToolContext, question: str, choices: Sequence[str] = ()) -> ToolResult:
    """Ask the user to decide what you cannot find out yourself."""
    answer = await context.ask(Question(question, tuple(choices)))
    if not answer.text.strip():
        return ToolResult("The user gave no answer.", summary="no answer")
    return ToolResult(answer.text, summary=answer.text.strip().splitlines()[0][:80])
