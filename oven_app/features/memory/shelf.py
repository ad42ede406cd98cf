"""Memories as files: one each, for the user or for one workspace."""

import re
import time
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import trio

from oven import ToolError, jsontext
from oven_app import ExtensionApi
from oven_app.config.moved_projects import note_place
from oven_app.project.documents import BadDocument, Document, read_folder
from oven_app.storage.files import workspace_key, write_atomically

Scope = Literal["workspace", "user"]
Kind = Literal["fact", "preference"]

MAX_DESCRIPTION_CHARS = 200
MAX_BODY_CHARS = 10_000
MAX_CATALOG_CHARS = 20_000
_SLUG = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
_PLAIN_IN_YAML = re.compile(r"[^\W\d][\w ,./()-]*")


class Memory(NamedTuple):
    scope: str
    id: str
    kind: str
    description: str
    body: str
    updated: str
    path: Path

    @property
    def line(self) -> str:
        facts = ", ".join(filter(None, [self.kind, self.updated]))
        return f"- {self.scope} {self.id} ({facts}): {self.description[:MAX_DESCRIPTION_CHARS]}"


class Shelf:
    """Writes go under oven's home, so that nothing is committed by accident."""

    def __init__(self, api: ExtensionApi) -> None:
        self._api = api
        self._writing = trio.Lock()
        root, workspace = api.config.home / "memory", api.config.workspace
        self.folders = {
            "user": root,
            "workspace": root / "workspaces" / workspace_key(str(api.config.shared_folder)),
        }
        # In a worktree, what 0.1.0 saved for it alone. Elsewhere the same as above.
        self._own_folder = root / "workspaces" / workspace_key(str(workspace))
        self._team_folder = workspace / ".oven" / "memory"

    async def all(self) -> dict[tuple[str, str], Memory]:
        """By scope and id. One's own memory hides the team's of the same id."""
        api = self._api
        places = [(scope, api.config.home_host, path) for scope, path in self.folders.items()]
        if self._own_folder != self.folders["workspace"]:
            places.append(("workspace", api.config.home_host, self._own_folder))
        if self._team_folder != self.folders["user"] and not api.config.ignores_project:
            places.insert(1, ("workspace", api.host, self._team_folder))
        return {
            (scope, memory.id): memory
            for scope, host, folder in places
            for memory in await read_folder(host, folder, partial(as_memory, scope), api.warn)
        }

    async def get(self, scope: str, memory_id: str) -> Memory:
        if memory := (await self.all()).get((scope, memory_id.lower())):
            return memory
        raise ToolError(f"There is no {scope} memory {memory_id!r}. Check the scope and the id.")

    async def write(
        self, scope: str, memory_id: str, kind: str, description: str, body: str
    ) -> str:
        """Returns the file's text."""
        memory_id, description = memory_id.lower(), " ".join(description.split())
        _check(memory_id, description, body)
        today, path = time.strftime("%Y-%m-%d"), self.folders[scope] / f"{memory_id}.md"
        async with self._writing:
            memories = await self.all()
            old, size_before = memories.get((scope, memory_id)), _catalog_size(memories)
            path = old.path if old and self._is_users(old) else path
            memories[scope, memory_id] = Memory(
                scope, memory_id, kind, description, body, today, path
            )
            if _catalog_size(memories) > max(size_before, MAX_CATALOG_CHARS):
                raise ToolError(
                    f"Not saved: the list of memories would pass {MAX_CATALOG_CHARS:,} characters. "
                    "Forget or merge some first."
                )
            is_plain = _PLAIN_IN_YAML.fullmatch(description)
            written = description if is_plain else jsontext.dumps(description).decode()
            text = (
                f"---\nkind: {kind}\ndescription: {written}\nsource: {self._api.session.id}\n"
                f"updated: {today}\n---\n{body.strip()}\n"
            )
            await trio.to_thread.run_sync(write_atomically, path, text.encode(errors="replace"))
        if scope == "workspace":
            config = self._api.config
            await trio.to_thread.run_sync(note_place, config.home, config.shared_folder)
        return text

    async def forget(self, scope: str, memory_id: str) -> None:
        memory = await self.get(scope, memory_id)
        path = memory.path
        if not self._is_users(memory):
            raise ToolError(f"That memory is the team's, in the repository. Delete {path} instead.")
        await trio.to_thread.run_sync(path.unlink)

    def _is_users(self, memory: Memory) -> bool:
        return memory.path.parent in (self.folders[memory.scope], self._own_folder)


def as_memory(scope: str, document: Document) -> Memory:
    memory_id = re.sub(r"\s+", "-", document.path.stem.lower())
    if not _SLUG.fullmatch(memory_id):
        raise BadDocument(document.path, "its name may have only letters, digits, `-` and `_`")
    description = document.line("description", required=True)
    if (kind := document.line("kind").lower() or "fact") not in ("fact", "preference"):
        raise BadDocument(document.path, f"`kind` must be fact or preference, not {kind!r}")
    updated = document.line("updated")[:10]
    return Memory(scope, memory_id, kind, description, document.body, updated, document.path)


def _check(memory_id: str, description: str, body: str) -> None:
    if not _SLUG.fullmatch(memory_id):
        raise ToolError("Not saved: the id must be a slug such as `test-command`, not a path.")
    if not 0 < len(description) <= MAX_DESCRIPTION_CHARS:
        raise ToolError(
            f"Not saved: the description needs 1 to {MAX_DESCRIPTION_CHARS} characters."
        )
    if len(body) > MAX_BODY_CHARS or "\0" in description + body:
        raise ToolError(
            f"Not saved: the body must be text of at most {MAX_BODY_CHARS:,} characters."
        )


def _catalog_size(memories: dict[tuple[str, str], Memory]) -> int:
    return sum(len(memory.line) + 1 for memory in memories.values())
