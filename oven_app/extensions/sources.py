"""Where features and extensions are found."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from oven.host import Host, expand_path
from oven.libraries import metadata
from oven_app.config.settings import Config
from oven_app.errors import ConfigError
from oven_app.storage.files import names_in

ENTRY_POINT_GROUP = "oven.extensions"
_FEATURES_FOLDER = str(Path(__file__).parents[1] / "features")
# What any agent needs. A blank one has no other feature.
_FOR_ANY_AGENT = (
    "budget caching compaction fallback log loops records repair sampling step_limit traces"
)

Register = Callable[[Any], Any]
Given = Register | str | os.PathLike[str]
Origin = Literal["core", "built-in", "installed", "user", "project", "given"]


class Source(NamedTuple):
    name: str
    origin: Origin
    place: str  # a path, or for what is built in or installed, the name to import
    function: Register | None = None  # if it was given as one


@cache
def built_in(*, blank: bool = False) -> list[Source]:
    names = _FOR_ANY_AGENT.split() if blank else _feature_names()
    return [Source(name, "built-in", f"oven_app.features.{name}") for name in names]


def _feature_names() -> list[str]:
    """Not by `pkgutil`, which takes ten times as long."""
    return [
        name.removesuffix(".py")
        for name in sorted(os.listdir(_FEATURES_FOLDER))
        if name[0] not in "._"
        and (name.endswith(".py") or os.path.exists(f"{_FEATURES_FOLDER}/{name}/__init__.py"))
    ]


async def given_sources(host: Host, given: Sequence[Given]) -> list[Source]:
    sources = []
    for item in given:
        if callable(item):
            sources.append(Source(getattr(item, "__name__", "register"), "given", "", item))
            continue
        path = Path(await host.resolve(expand_path(host, "", os.fspath(item))))
        if not await _is_extension(host, path):
            raise ConfigError(
                f"The extension {os.fspath(item)} is neither a .py file nor a folder with an "
                "__init__.py. Check its path."
            )
        sources.append(Source(path.stem, "given", str(path)))
    return sources


async def from_folders(host: Host, config: Config) -> list[Source]:
    """The project's, then the user's."""
    users = await _in_folder(config.home_host, config.home / "extensions", "user")
    if not config.project_is_trusted or (folder := config.workspace / ".oven") == config.home:
        return users
    return await _in_folder(host, folder / "extensions", "project") + users


async def _in_folder(host: Host, folder: Path, origin: Origin) -> list[Source]:
    paths = [folder / name for name in await names_in(host, folder) if name[0] not in "._"]
    # A link to a file that has gone counts, so that it fails to load rather than vanishes.
    return [
        Source(path.stem, origin, str(path))
        for path in paths
        if await _is_extension(host, path) or not await host.stat(str(path))
    ]


async def _is_extension(host: Host, path: Path) -> bool:
    file = path if path.suffix.lower() == ".py" else path / "__init__.py"
    info = await host.stat(str(file))
    return info is not None and info.kind == "file"


def installed() -> list[Source]:
    """Blocks. `importlib.metadata` is slow to import, so only if a package needs it."""
    # Under `python -m`, the current folder is on the path: a project must not get in that way.
    folders = [folder for folder in sys.path if os.path.abspath(folder) != os.getcwd()]
    return [
        Source(point.name, "installed", f"{point.module}:{point.attr or 'register'}")
        for folder in folders
        for path in _declaring(folder)
        for point in metadata.Distribution.at(path).entry_points.select(group=ENTRY_POINT_GROUP)
    ]


def _declaring(folder: str) -> list[str]:
    try:
        return _declaring_at(folder, os.stat(folder).st_mtime_ns)
    except OSError:
        return []


@lru_cache(64)
def _declaring_at(folder: str, _changed_ns: int) -> list[str]:
    """Opens a file of every package, so it is repeated only after one has come or gone."""
    found = []
    for name in os.listdir(folder):
        if name.endswith((".dist-info", ".egg-info")):
            with suppress(OSError), open(f"{folder}/{name}/entry_points.txt", "rb", 0) as file:
                if ENTRY_POINT_GROUP.encode() in file.read():
                    found.append(f"{folder}/{name}")
    return sorted(found)
