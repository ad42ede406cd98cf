"""Markdown files that people write for oven: instructions, skills, commands, roles, memories."""

import re
import textwrap
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import trio

from oven import OvenError, jsontext
from oven.errors import explain
from oven.host import Host
from oven.libraries import yaml
from oven_app.storage.files import decode_text, names_in

T = TypeVar("T")

MAX_BYTES = 500_000
MAX_ENTRIES = 5_000
_FRONT_MATTER = r"(?ms)\A---[ \t]*\n(.*?)^---[ \t]*$"
_KEY = r"""(?m)^["']?([A-Za-z][\w-]*)["']?[^\S\n]*:"""
# However these are typed, they must not pass for more text of the field above.
_LOOSE_RESTRICTION = (
    r"(?im)^(?:[ \t]*(?=disallowed))?"
    r"((?:(?:dis)?allowed[ _-]?)?tools|read[ _-]?only|max[ _-]?(?:steps|turns))[ \t]*[:=]"
)


class BadDocument(OvenError):
    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(f"{path} was skipped: {problem}.")


class Document(NamedTuple):
    path: Path
    fields: dict[str, Any]  # by key in lower case, with `_` for `-`; text, or lists of text
    body: str

    def line(self, key: str, *, required: bool = False) -> str:
        """A field as one line of text."""
        value = self.fields.get(key, "")
        text = " ".join(
            str(", ".join(map(str, value)) if isinstance(value, list) else value).split()
        )
        if key != "description":  # where a hash is more often prose than a comment
            text = text.partition(" # ")[0]
        if required and not text:
            raise BadDocument(
                self.path, f"it needs `{key}: ...` between two `---` lines at its top"
            )
        return text


async def markdown_files(host: Host, folder: Path) -> list[Path]:
    names = await names_in(host, folder)
    return [folder / name for name in names if name.lower().endswith(".md") and name[0] != "."]


async def markdown_tree(host: Host, root: Path, warn: Callable[[str], None]) -> list[Path]:
    """With those of its subfolders, through links."""
    found: list[Path] = []
    waiting, seen = [root], set()
    for path in waiting:
        try:
            if not (names := await names_in(host, path)):
                continue
            if (real := await host.resolve(str(path))) in seen:
                continue
        except OSError as error:
            warn(str(BadDocument(path, explain(error))))
            continue
        seen.add(real)
        for name in (name for name in names if name[0] != "."):
            (found if name.lower().endswith(".md") else waiting).append(path / name)
        if len(waiting) + len(found) > MAX_ENTRIES:
            warn(str(BadDocument(root, f"it holds over {MAX_ENTRIES:,} files")))
            return []
    return found


async def read_skill(host: Host, folder: Path) -> Document | None:
    try:
        paths = await markdown_files(host, folder)
    except OSError as error:
        raise BadDocument(folder, explain(error)) from None
    path = next((path for path in paths if path.name.lower() == "skill.md"), None)
    return await read_document(host, path) if path else None


async def read_text(host: Host, path: Path, *, any_kind: bool = False) -> str:
    try:
        # A cloned repository could otherwise link the name to a private key.
        target = await host.resolve(str(path))
        if not (any_kind or target.lower().endswith(".md")):
            raise BadDocument(path, f"it links to {target}, which is not a Markdown file")
        data = await host.read(target, size=MAX_BYTES + 1)
    except OSError as error:
        raise BadDocument(path, explain(error)) from None
    if b"\0" in data:
        raise BadDocument(path, "it is not UTF-8 text. Save it as UTF-8")
    if len(data) > MAX_BYTES:
        raise BadDocument(path, f"it is over {MAX_BYTES:,} bytes. Shorten it")
    return decode_text(data).strip()


async def read_document(host: Host, path: Path) -> Document:
    return parse_document(path, await read_text(host, path))


async def read_folder(
    host: Host, folder: Path, convert: Callable[[Document], T], warn: Callable[[str], None]
) -> list[T]:
    """What `convert` makes of each Markdown file. It may raise `BadDocument`."""

    async def read(path: Path) -> T:
        return convert(await read_document(host, path))

    return await read_each(await markdown_files(host, folder), read, warn)


async def read_each(
    paths: Sequence[Path], read: Callable[[Path], Awaitable[T]], warn: Callable[[str], None]
) -> list[T]:
    """In order, without the bad ones. All are read at once, so the host needs few threads."""
    found: dict[Path, T] = {}
    bad: dict[Path, BadDocument] = {}

    async def read_one(path: Path) -> None:
        try:
            found[path] = await read(path)
        except BadDocument as error:
            bad[path] = error

    if paths:
        async with trio.open_nursery() as nursery:
            for path in paths:
                nursery.start_soon(read_one, path)
    for path in sorted(bad):
        warn(str(bad[path]))
    return [found[path] for path in paths if path in found]


def parse_document(path: Path, text: str) -> Document:
    if not (front := re.match(_FRONT_MATTER, text)):
        return Document(path, {}, text)
    if "\x1b" in front[1]:  # they would hide a field
        raise BadDocument(path, "there are terminal colour codes among its fields. Remove them")
    lines = textwrap.dedent(front[1])
    lines = re.sub(_LOOSE_RESTRICTION, lambda key: key[1].replace(" ", "_") + ":", lines)
    _, *pieces = re.split(_KEY, lines)
    fields = {
        key.lower().replace("-", "_"): _value(written)
        for key, written in zip(pieces[::2], pieces[1::2], strict=True)
    }
    return Document(path, fields, text[front.end() :].strip())


def _value(written: str) -> Any:
    """Plain text stays as it is: people write `description: use: often`, which YAML refuses."""
    plain = " ".join(line for line in written.split("\n") if not line.startswith("#")).strip()
    if not plain.startswith(("'", '"', "[", "|", ">", "- ")):
        return plain
    if plain.startswith('"'):
        with suppress(ValueError):  # YAML, which is slow to load, stays out of most starts
            return jsontext.loads(plain)
    try:
        return yaml.load(f"key: {written}", yaml.BaseLoader)["key"]
    except (yaml.YAMLError, RecursionError):
        return plain
