"""`/export`: the conversation as a Markdown file."""

import io
from collections.abc import Iterable, Iterator

import trio

from oven import AssistantMessage, Message, ToolCall, ToolResult, UserMessage
from oven.host import expand_path
from oven.wording import fenced
from oven_app import CommandError, ExtensionApi, Image, Origin, Reply, Text, to_json
from oven_app.sessions.records import Cleared, Entry


def register(api: ExtensionApi) -> None:
    async def export(written: str) -> Reply:
        session = api.session
        await session.load_all_files()
        if not (messages := _conversation(session.timeline.branch)):
            raise CommandError("There is nothing to export yet.")
        path = await _free_path(api, written.strip("\"'"))
        await api.host.write(path, await trio.to_thread.run_sync(_document, session.id, messages))
        return Reply(f"Exported the conversation to {path}", data={"path": path})

    api.add_slash_command(
        "export", "Save the conversation as Markdown", export, usage="[file]", exclusive=True
    )


def _conversation(branch: list[Entry]) -> list[Message]:
    """All that is not undone, without the copies that a compacted history begins with."""
    messages: list[Message] = []
    history: list[Message] = []  # since the last compaction
    before_compaction: list[Message] = []
    for _, _, value in branch:
        if isinstance(value, Cleared):
            before_compaction, history = history[::-1], []
        elif isinstance(value, Message):
            history.append(value)
            if value not in before_compaction:
                messages.append(value)
                if isinstance(value, AssistantMessage):
                    before_compaction = []
    return messages


async def _free_path(api: ExtensionApi, written: str) -> str:
    """No file is ever replaced: a name of the user's is refused, and our own gets a number."""
    path = expand_path(api.host, api.agent.workspace, written).rstrip("/")
    info = await api.host.stat(path)
    if info and info.kind != "folder":
        raise CommandError(f"{path} exists already. Name another file.")
    if not info and not written.endswith("/"):
        return path
    number, stem = 1, f"{path}/oven-{api.session.id}"
    while await api.host.stat(path := f"{stem}-{number}.md" if number > 1 else f"{stem}.md"):
        number += 1
    return path


def _document(session_id: str, messages: Iterable[Message]) -> bytes:
    """Built in place, as a session may be hundreds of MB."""
    document = io.BytesIO()
    document.write(f"# oven session {session_id}\n".encode())
    document.writelines(f"\n{block}\n".encode(errors="replace") for block in _blocks(messages))
    return document.getvalue()


def _blocks(messages: Iterable[Message]) -> Iterator[str]:
    calls: dict[str, ToolCall] = {}
    speaker = ""
    for message in messages:
        match message:
            case UserMessage(origin=Origin.NOTE):
                continue
            case UserMessage(parts, origin):
                yield (speaker := "## Summary" if origin is Origin.SUMMARY else "## You")
                yield message.typed
                yield from (fenced(part.text) for part in parts[1:] if isinstance(part, Text))
                yield from ("(image)" for part in parts if isinstance(part, Image))
            case AssistantMessage():
                if speaker != "## oven":
                    yield (speaker := "## oven")
                yield from filter(None, [message.text])
                calls = {call.id: call for call in message.calls}
            case ToolResult(call_id=call_id) if call := calls.get(call_id):
                yield f"**{call.name}** (failed)" if message.is_error else f"**{call.name}**"
                if message.diff:
                    yield fenced(message.diff, "diff")
                else:
                    yield fenced(to_json(call.arguments).decode(), "json")
                    yield fenced(message.text)
