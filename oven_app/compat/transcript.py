"""The conversation in the form of Claude Code's transcripts, for hooks that read them."""

import json
from pathlib import Path

import trio

from oven import AssistantMessage, ToolResult, UserMessage
from oven.messages import Message, Origin
from oven_app.compat.hook_calls import in_their_words
from oven_app.compat.places import Values
from oven_app.extensions.api import ExtensionApi
from oven_app.storage.files import open_private

FILE = "hook-transcript.txt"  # JSON lines, but not to be taken for one of the session's own files


class Transcript:
    def __init__(self, api: ExtensionApi) -> None:
        self._api = api
        self._written: list[Message] = []
        self._path: Path | None = None
        self._lock = trio.Lock()

    async def path(self) -> str:
        """Brings the file up to date. Empty where a hook would find none."""
        api = self._api
        if not (api.host.is_local and api.agent.history.messages):
            return ""
        async with self._lock:
            path, messages = api.session.folder() / FILE, list(api.agent.history.messages)
            goes_on = path == self._path and messages[: len(self._written)] == self._written
            kept = len(self._written) if goes_on else 0
            self._written = []  # so that the file is begun anew if this fails
            try:
                await trio.to_thread.run_sync(_write, path, messages[kept:], "a" if kept else "w")
            except OSError:
                return ""  # a guard must run all the same
            self._path, self._written = path, messages
        return str(path)


def _write(path: Path, messages: list[Message], mode: str) -> None:
    with open(path, mode, opener=open_private) as file:
        file.writelines(json.dumps(_entry(each), default=str) + "\n" for each in messages)


def _entry(message: Message) -> Values:
    role = "user"
    content: str | list[Values] = ""
    if isinstance(message, UserMessage):
        content = message.text
    elif isinstance(message, ToolResult):
        result = {"content": message.text, "is_error": message.is_error}
        content = [{"type": "tool_result", "tool_use_id": message.call_id, **result}]
    elif isinstance(message, AssistantMessage):
        role = "assistant"
        content = [{"type": "text", "text": message.text}] if message.text else []
        for call in message.calls:
            name, given = in_their_words(call)
            content.append({"type": "tool_use", "id": call.id, "name": name, "input": given})
    is_note = isinstance(message, UserMessage) and message.origin is Origin.NOTE
    return {"type": role, "isMeta": is_note, "message": {"role": role, "content": content}}
