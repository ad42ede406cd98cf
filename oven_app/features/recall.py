"""`recall`: what compaction or the output filter left out is never lost for good."""

import itertools
from typing import Annotated

import trio

from oven import Capability, Message, ToolError, tool
from oven.transcript import plain_text, speaker
from oven_app.extensions.api import ExtensionApi
from oven_app.sessions.records import Cleared

MAX_HITS = 20
SNIPPET_CHARS = 400


def register(api: ExtensionApi) -> None:
    async def earlier_messages() -> dict[str, Message]:
        """Those that the model no longer sees, by id, the latest first."""
        await api.session.load_all_files()
        latest_first = reversed(api.session.timeline.branch)
        hidden = itertools.dropwhile(
            lambda entry: not isinstance(entry.value, Cleared), latest_first
        )
        return {f"m{n}": value for n, _, value in hidden if isinstance(value, Message)}

    @tool(Capability.READ)
    async def recall(
        query: str = "",
        id: Annotated[str, "one output or message to search or page"] = "",
        offset: Annotated[int, "first line"] = 1,
        column: int = 1,
    ) -> str:
        """Search messages from before compaction, or read output that was left out."""
        from oven_app.sessions.artifacts import Artifacts, excerpt

        if id and not id.startswith("m"):
            artifacts = Artifacts(api.session.folder())
            return await trio.to_thread.run_sync(artifacts.excerpt, id, query, offset, column)
        messages = await earlier_messages()
        if not id:
            return await trio.to_thread.run_sync(_search, messages, query)
        if id not in messages:
            raise ToolError(f"There is no message {id!r}. Search with `query` for its id.")
        return excerpt(plain_text(messages[id]).split("\n"), query, offset, column)

    api.add_tool(recall)


def _search(messages: dict[str, Message], query: str) -> str:
    from oven_app.sessions.artifacts import around

    if not messages:
        return (
            "Nothing has been compacted: you see the whole conversation. For output, give its id."
        )
    words, hits = query.lower().split(), []
    for message_id, message in messages.items():
        text = plain_text(message)
        lowered = text.lower()
        if text and all(word in lowered for word in words):
            position = max(lowered.find(query.lower()), lowered.find(words[0])) if words else 0
            hits.append(
                f"{message_id} ({speaker(message)}): {around(text, position, SNIPPET_CHARS)}"
            )
    if len(hits) > MAX_HITS:
        # The oldest as well as the latest: what started a topic is what a summary loses first.
        half = MAX_HITS // 2
        hits[half:-half] = [f"[{len(hits) - MAX_HITS} more; add a word to narrow the search]"]
    return "\n\n".join(hits) or "No earlier message has all those words. Try fewer."
