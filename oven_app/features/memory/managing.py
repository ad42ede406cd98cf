"""`/memory`: the user's view of the memories."""

from oven_app import CommandError, ManageMemory, Reply
from oven_app.features.memory.shelf import Memory, Shelf, as_memory
from oven_app.project.documents import parse_document

USAGE = "Use /memory to list them, or /memory show|edit|remove [workspace|user] ID."


def parse(typed: str) -> ManageMemory:
    first_line, _, text = typed.partition("\n")
    match first_line.lower().split():
        case [] | ["list"]:
            return ManageMemory()
        case ["rm", *name]:
            return ManageMemory("remove", " ".join(name))
        case ["show" | "edit" | "remove" as action, *name]:
            return ManageMemory(action, " ".join(name), text.strip())
    raise CommandError(USAGE)


async def manage(shelf: Shelf, command: ManageMemory) -> Reply:
    if command.action == "list":
        return await _listing(shelf)
    memory = await _find(shelf, command.name.lower().split())
    if command.action == "show":
        return Reply(f"{memory.line}\n{memory.path}\n\n{memory.body}", data=_data(memory))
    if command.action == "edit":
        return await _edit(shelf, memory, command.text)
    await shelf.forget(memory.scope, memory.id)
    return Reply(f"Removed the {memory.scope} memory {memory.id}.")


async def _listing(shelf: Shelf) -> Reply:
    memories = list((await shelf.all()).values())
    folders = [f"{scope.capitalize()} memories: {path}" for scope, path in shelf.folders.items()]
    lines = [memory.line for memory in memories] or ["No memories yet."]
    return Reply("\n".join([*lines, "", *folders]), data=[_data(memory) for memory in memories])


async def _edit(shelf: Shelf, old: Memory, text: str) -> Reply:
    """Without text, offers the memory as a draft of the command that saves it."""
    if not text:
        current = f"---\nkind: {old.kind}\ndescription: {old.description}\n---\n{old.body}"
        draft = f"/memory edit {old.scope} {old.id}\n{current}"
        return Reply("Change the text and send it.", draft=draft, data=_data(old))
    new = as_memory(old.scope, parse_document(old.path, text))
    await shelf.write(new.scope, new.id, new.kind, new.description, new.body)
    return Reply(f"Saved the {new.scope} memory {new.id}.")


async def _find(shelf: Shelf, name: list[str]) -> Memory:
    if len(name) == 2:
        return await shelf.get(name[0], name[1])
    if len(name) != 1:
        raise CommandError(USAGE)
    found = [memory for memory in (await shelf.all()).values() if memory.id == name[0]]
    if not found:
        raise CommandError(f"There is no memory {name[0]!r}. /memory lists them.")
    if len(found) > 1:
        raise CommandError(f"Both scopes have {name[0]!r}. Put `workspace` or `user` before it.")
    return found[0]


def _data(memory: Memory) -> dict[str, str]:
    return {name: str(value) for name, value in memory._asdict().items()}
