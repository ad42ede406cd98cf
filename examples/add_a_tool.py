"""A typed function is a tool. This script has no event loop of its own."""

from typing import Annotated

from oven.testing import ScriptedProvider, call
from oven_app import Capability, open_blocking_app, tool


@tool(Capability.READ)
def count_words(text: str, shortest: Annotated[int, "ignore shorter words"] = 1) -> int:
    """Count the words in a text."""
    return sum(len(word) >= shortest for word in text.split())


model = ScriptedProvider(
    [
        call("count_words", text="a hot oven", shortest=2),
        lambda request: f"There are {request.messages[-1].text} long words.",
    ]
)

with open_blocking_app(provider=model, tools=[count_words], no_session=True) as app:
    print(app.prompt("how many long words are in 'a hot oven'?").text)
