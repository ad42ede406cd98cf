"""What a front end's composer needs kept: its settings, and this folder's earlier prompts."""

import json
from contextlib import suppress
from pathlib import Path

import trio
from attrs import Factory

from oven import UserMessage
from oven.frozen import frozen
from oven_app import Choice, CommandError, ExtensionApi, ListPrompts, Origin, Reply, Slash, to_json
from oven_app.features.composer.key_settings import moved_keys
from oven_app.sessions.memory import MemoryStore
from oven_app.stages import OnInput, Precedence
from oven_app.storage.files import make_private_folder, open_private, workspace_key

MAX_PROMPTS = 1_000
MAX_PROMPT_CHARS = 20_000  # a longer one is only in its session
READ_BYTES = 2_000_000  # from the end of the file
TYPED = (Origin.PROMPT, Origin.STEER, Origin.SHELL)


@frozen
class ComposerSettings:
    vi_mode: bool = False
    keys: dict[str, str | list[str]] = Factory(dict)


def register(api: ExtensionApi) -> None:
    def file() -> Path:
        return api.config.home / "prompts" / f"{workspace_key(api.agent.workspace)}.jsonl"

    async def remember(message: UserMessage) -> UserMessage:
        is_kept = api.has_front_end and not isinstance(api.store, MemoryStore)
        if is_kept and message.origin in TYPED and len(message.typed) <= MAX_PROMPT_CHARS:
            with suppress(OSError):  # the session's own write reports a full disk
                await trio.to_thread.run_sync(_append, file(), message.typed)
        return message

    async def history(number: str) -> Reply:
        prompts = await trio.to_thread.run_sync(_read, file())
        if number:
            if number not in prompts:
                raise CommandError(f"There is no prompt {number}. /history lists them.")
            return Reply(draft=prompts[number])
        choices = tuple(Choice(prompts[key], f"/history {key}") for key in reversed(prompts))
        title = "Edit which earlier prompt?" if prompts else "No earlier prompts in this folder."
        return Reply(title, choices=choices, data=list(prompts.values()))

    settings = api.config.read(ComposerSettings)
    shown = {"vi_mode": settings.vi_mode, "keys": moved_keys(api.config, settings.keys)}
    api.set_slice({name: value for name, value in shown.items() if value} or None)
    # It gives way to any command file of its name.
    weakest = Precedence.PROJECT_SKILL
    api.add_slash_command(
        "clear", "The same as /new", lambda _: Slash("new"), stage=weakest, order=-1
    )
    api.add_command(ListPrompts, lambda _: history(""))
    api.add_slash_command("history", "Search your earlier prompts", history)
    api.on_input(remember, stage=OnInput.RECORD)


def _append(path: Path, text: str) -> None:
    make_private_folder(path.parent)
    with open(path, "ab", buffering=0, opener=open_private) as file:
        file.write(b"\n" + to_json(text))  # the break comes first, in case a write was torn


def _read(path: Path) -> dict[str, str]:
    """The latest prompts, oldest first and each once, by their place in the file."""
    places: dict[str, int] = {}
    with suppress(FileNotFoundError), path.open("rb") as file:
        place = file.seek(max(path.stat().st_size - READ_BYTES, 0))
        for line in file:
            with suppress(ValueError):
                if line.startswith(b'"'):
                    places[json.loads(line)] = place
            place += len(line)
    return {
        str(places[text]): text for text in sorted(places, key=places.__getitem__)[-MAX_PROMPTS:]
    }
