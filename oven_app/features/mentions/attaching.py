"""Reading the files that a prompt mentions.

A prompt may hold piped or pasted text that nobody has read. So each file is read by a call of
`file_read` through the gate, and whatever would be denied or need approval is left out. That holds
in `auto` mode too.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from attrs import evolve

from oven import ToolCall, ToolResult, UserMessage
from oven.host import expand_path
from oven.invoke import NOBODY_TO_ASK, Invocation
from oven.messages import Part
from oven_app import CallDenied, Event, ExtensionApi, Text

MAX_CANDIDATES = 1_000
MAX_FILES = 20
MAX_PATH_CHARS = 1_000
_MENTION = re.compile(r"""(?<![^\s(\[])@(?:"([^"\n]+)"|(\S+))""")


async def with_attachments(api: ExtensionApi, message: UserMessage) -> UserMessage:
    paths = await _mentioned_files(api, message.typed)
    if len(paths) > MAX_FILES:
        api.notify(f"Only the first {MAX_FILES} of {len(paths)} mentioned files are attached.")
    parts: list[Part] = []
    for path in paths[:MAX_FILES]:
        result = await _read(api, path)
        if result.is_error:
            api.notify(f"{path} is not attached. {result.text}")
        else:
            api.notify(f"Attached {path} ({result.summary}).")
            parts += [Text(f'<file path="{path}">\n{result.text}\n</file>'), *result.images]
    return evolve(message, parts=(*message.parts, *parts))


async def _mentioned_files(api: ExtensionApi, text: str) -> list[str]:
    """Anything else after an @, such as a decorator or a handle, is just text."""
    found: dict[str, None] = {}
    for quoted, bare in list(dict.fromkeys(_MENTION.findall(text)))[:MAX_CANDIDATES]:
        for path in [quoted] if quoted else _readings(bare[:MAX_PATH_CHARS]):
            with suppress(OSError, ValueError):
                info = await api.host.stat(expand_path(api.host, api.agent.workspace, path))
                if info and info.kind == "file":
                    found[path] = None
                    break
    return list(found)


def _readings(word: str) -> Iterator[str]:
    """As written, then without the punctuation or line number that may follow a name."""
    yield word
    yield (name := word.rstrip(".,;:!?)]'\"`"))
    yield re.sub(r"(:\d+(-\d+)?|'s)$", "", name)


async def _read(api: ExtensionApi, path: str) -> ToolResult:
    events: list[Event] = []
    reader = evolve(api.agent, read_only=True, ask=None, emit=events.append)
    result = await Invocation(reader, ToolCall("mention", "file_read", {"path": path})).run()
    for event in events:
        if isinstance(event, CallDenied):
            reason = event.reason.replace(NOBODY_TO_ASK, "The model can ask to read it.")
            return evolve(result, text=reason)
    return result
