"""`recall`: what was compacted, set aside or filtered out is never lost for good."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import trio

from oven import Capability, Message, ToolError, ToolResult, tool
from oven.lazy import lazy
from oven.transcript import plain_text, speaker
from oven_app import ExtensionApi
from oven_app.sessions.records import Amended, Cleared
from oven_app.sessions.session import Session
from oven_app.sessions.timeline import Timeline

if TYPE_CHECKING:
    from oven_app.sessions import artifacts
else:
    artifacts = lazy("oven_app.sessions.artifacts")

MAX_HITS = 20
SNIPPET_CHARS = 400


def register(api: ExtensionApi) -> None:
    @tool(Capability.READ)
    async def recall(
        query: str = "",
        id: Annotated[str, "one output or message to search or page"] = "",
        offset: Annotated[int, "first line"] = 1,
        column: int = 1,
    ) -> str | ToolResult:
        """Search messages from before compaction, or read output that was left out."""
        if id and not id.startswith("m"):
            stored = artifacts.Artifacts(api.session.folder())
            return await trio.to_thread.run_sync(stored.excerpt, id, query, offset, column)
        if not id:
            return await trio.to_thread.run_sync(_search, api.session, query)
        messages = await trio.to_thread.run_sync(_earlier, api.session, lambda key, _: key == id)
        if not messages:
            raise ToolError(f"There is no message {id!r}. Search with `query` for its id.")
        found = messages[id]
        text = artifacts.excerpt(plain_text(found).split("\n"), query, offset, column)
        return ToolResult(text, images=found.images if isinstance(found, ToolResult) else ())

    api.add_tool(recall)


def _earlier(session: Session, wanted: Callable[[str, Message], bool]) -> dict[str, Message] | None:
    """Blocks. Of those that the model no longer sees, the wanted ones by id, the latest first.

    Only these are held, as a session may be hundreds of MB. None if the model sees all.
    """
    timeline, set_aside = Timeline(), set[int]()
    for entry in session.read():
        trio.from_thread.check_cancelled()
        match entry.value:
            case Amended(number, ToolResult(details={"set_aside": True})):
                set_aside.add(number)
        if not isinstance(entry.value, Message) or wanted(f"m{entry.n}", entry.value):
            timeline.add(entry)
    if not set_aside and not timeline.latest(Cleared.tag):
        return None
    seen = {number for number, _ in timeline.numbered_messages()} - set_aside
    latest_first = reversed(timeline.branch)
    return {f"m{n}": v for n, _, v in latest_first if isinstance(v, Message) and n not in seen}


def _search(session: Session, query: str) -> str:
    def has_the_words(_: str, message: Message) -> bool:
        lowered = plain_text(message).lower()
        return bool(lowered) and all(word in lowered for word in words)

    words, hits = query.lower().split(), []
    if (messages := _earlier(session, has_the_words)) is None:
        return (
            "Nothing has been compacted: you see the whole conversation. For output, give its id."
        )
    for message_id, message in messages.items():
        text = plain_text(message)
        lowered = text.lower()
        position = max(lowered.find(query.lower()), lowered.find(words[0])) if words else 0
        hits.append(
            f"{message_id} ({speaker(message)}): {artifacts.around(text, position, SNIPPET_CHARS)}"
        )
    if len(hits) > MAX_HITS:
        # The oldest as well as the latest: what started a topic is what a summary loses first.
        half = MAX_HITS // 2
        hits[half:-half] = [f"[{len(hits) - MAX_HITS} more; add a word to narrow the search]"]
    return "\n\n".join(hits) or "No earlier message has all those words. Try fewer."
