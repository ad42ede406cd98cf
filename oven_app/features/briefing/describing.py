"""The briefing's lines. What is not known in time is left out."""

import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import trio

from oven import OvenError, jsontext
from oven.host import Host
from oven.wording import some_of
from oven_app import ExtensionApi
from oven_app.features.briefing.git import Checkout
from oven_app.project.generated import TOOL_CACHES
from oven_app.project.toolchain import find_toolchain
from oven_app.safety.hidden import HiddenFiles, is_withheld
from oven_app.safety.policy import Policy

LOCAL_SECONDS = 0.5
REMOTE_SECONDS = 1.0
_NAMES_CHARS = 280
_CHANGES_CHARS = 160
_NAME_CHARS = 80
_MAX_SORTED = 200  # each name costs a `stat`
_RARELY_NEEDED = r"licen[cs]e|copying|code_of|.*\.(png|jpe?g|gif|svg|egg-info)$"


async def describe(api: ExtensionApi) -> str:
    host, workspace = api.host, api.config.workspace
    rules = await api.service(Policy).file_rules()
    lines = dict.fromkeys(("git", "names", "tools"), "")

    def may_be_named(path: str) -> bool:
        return not is_withheld(api, rules, f"{workspace}/{path.rstrip('/')}")

    async def add_git() -> None:
        if not (checkout := await Checkout.around(host, workspace)):
            return
        name = await checkout.branch()
        lines["git"] = branch = f"Git: branch {_plain(name)}" if name else "Git: no branch"
        if (changed := await checkout.changed()) is not None:
            listed = _listed([*filter(may_be_named, changed)], _CHANGES_CHARS)
            lines["git"] = f"{branch}, " + (f"uncommitted: {listed}" if listed else "clean")

    async def add_files() -> None:
        names = await host.list_folder(str(workspace))
        if rules.rules or api.services(HiddenFiles):
            names = await trio.to_thread.run_sync(
                lambda: [*filter(may_be_named, names)], abandon_on_cancel=True
            )
        tests, facts = await find_toolchain(host, str(workspace), set(names))
        run = " and ".join(f"`{command}{_one_file(command)}`" for command in tests)
        lines["tools"] = " ".join([f"Tests: {run}.", *facts] if tests else facts)
        listed = _listed(await _folders_first(host, str(workspace), names), _NAMES_CHARS)
        lines["names"] = f"Top level: {listed or 'no files'}"

    with trio.move_on_after(LOCAL_SECONDS if host.is_local else REMOTE_SECONDS):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(_if_readable, add_git)
            nursery.start_soon(_if_readable, add_files)
    found = "\n".join(filter(None, lines.values()))
    return found and f"The project, as this session began:\n{found}"


def _one_file(command: str) -> str:
    return " [FILE]" if command.endswith(("--tb=short", "rspec", "mix test", "deno test")) else ""


async def _if_readable(add: Callable[[], Awaitable[None]]) -> None:
    with suppress(OSError, OvenError):
        await add()


async def _folders_first(host: Host, folder: str, names: list[str]) -> list[str]:
    names = [name for name in names if name[0] != "." and name not in TOOL_CACHES]
    folders = set()

    async def look_at(name: str) -> None:
        with suppress(OSError):
            if (info := await host.stat(f"{folder}/{name}")) and info.kind == "folder":
                folders.add(name)

    async with trio.open_nursery() as nursery:
        for name in names[:_MAX_SORTED]:
            nursery.start_soon(look_at, name)
    first = sorted(
        names[:_MAX_SORTED],
        key=lambda n: (bool(re.match(_RARELY_NEEDED, n.lower())), n not in folders),
    )
    return [f"{name}/" if name in folders else name for name in first] + names[_MAX_SORTED:]


def _listed(names: Sequence[str], room: int) -> str:
    shown: list[str] = []
    for name in map(_plain, names):
        if (room := room - len(name.encode()) - 2) < 0 and shown:
            break
        shown.append(name)
    return some_of([*shown, *names[len(shown) :]], len(shown))


def _plain(name: str) -> str:
    """A checkout chooses its names, so none may read as a line of the instructions."""
    name = name.encode(errors="replace").decode()
    short = name if len(name) <= _NAME_CHARS else f"{name[:_NAME_CHARS]}…"
    return short if re.fullmatch(r"[\w./@+-]+", short) else jsontext.dumps(short).decode()
