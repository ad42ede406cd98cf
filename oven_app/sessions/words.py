"""The words of one saved session, and the passages that hold some of them. All of it blocks."""

from collections.abc import Iterator
from typing import NamedTuple

from oven import AssistantMessage, ToolResult, UserMessage
from oven.messages import Origin
from oven_app.sessions.artifacts import around
from oven_app.sessions.records import Header, decode
from oven_app.sessions.store import Store

YOU, OVEN, TOOL, TITLE = "you", "oven", "tool", "title"
PASSAGE_CHARS = 160
# Words are split here too, which leaves far fewer different ones. `cart.py` stays whole.
_BREAKS = bytes.maketrans(b"\0\"'`()[]{}<>,;:=*|?!\\", b" " * 21)


class Words(NamedTuple):
    """Each word once, with spaces between them. A search for part of a word is then a `find`."""

    title: bytes
    said: bytes
    in_tools: bytes


def split(text: str) -> list[bytes]:
    return text.casefold().encode(errors="replace").translate(_BREAKS).split()


def words_in(store: Store, session_id: str) -> Words:
    title, said, in_tools = "", set[bytes](), set[bytes]()
    for speaker, text in _texts(store, session_id):
        if speaker == TITLE:
            title = " ".join(text.split())
        else:
            (in_tools if speaker == TOOL else said).update(split(text))
    return Words(title.encode(errors="replace"), b" ".join(said), b" ".join(in_tools - said))


def passages(store: Store, session_id: str, text: str, most: int) -> list[str]:
    """Those with the most of these words. With no words, how the conversation ended."""
    words = [word.decode() for word in split(text)]
    phrase, best = " ".join(text.casefold().split()), dict[str, tuple[bool, int, bool, int]]()
    for place, (speaker, whole) in enumerate(_texts(store, session_id)):
        if speaker == TITLE or (speaker == TOOL and not words):
            continue
        folded = whole.casefold()
        found = [at for word in words if (at := folded.find(word)) >= 0]
        if whole.strip() and (found or not words):
            at = folded.find(phrase)
            passage = around(whole, at if at >= 0 else found[0], PASSAGE_CHARS)
            rank = at >= 0, len(found), speaker != TOOL, place
            best[f"{speaker}: {' '.join(passage.split())}"] = rank
    chosen = sorted(best, key=best.__getitem__)[-most:]
    return sorted(chosen, key=lambda passage: best[passage][-1])


def _texts(store: Store, session_id: str) -> Iterator[tuple[str, str]]:
    """With what was compacted or undone, and without oven's own notes to the model."""
    for entry in decode(store.peek(session_id), lambda _: None):
        match value := entry.value:
            case Header():
                yield TITLE, value.title
            case UserMessage(origin=Origin.PROMPT | Origin.STEER):
                yield YOU, value.typed
                yield TOOL, value.text.removeprefix(value.typed)  # what was attached
            case UserMessage(origin=Origin.SHELL) | ToolResult():
                yield TOOL, value.text
            case AssistantMessage():
                yield OVEN, value.text
                for call in value.calls:
                    yield TOOL, " ".join(map(str, call.arguments.values()))
