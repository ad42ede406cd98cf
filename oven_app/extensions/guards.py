"""Telling from its text whether an extension is a guard, as one that fails to load cannot say."""

import re
from importlib.util import find_spec
from pathlib import Path

from oven import OvenError
from oven.host import Host
from oven_app.config.tree import read_tree
from oven_app.extensions.sources import Source

_GUARDING = re.compile(rb"\.(judge|wrap_call|around_calls|hide_tools|hide_variables|add_secrets)\b")


async def is_guard(host: Host, source: Source) -> bool:
    """One that cannot be read may be."""
    try:
        trees = [await read_tree(host, root, _is_python) for root in _roots(source)]
    except (OSError, OvenError, ValueError):
        return True
    files = [file for tree in trees for file in tree.values()]
    return not files or any(_GUARDING.search(file.data) for file in files)


def _is_python(path: Path) -> bool:
    return path.suffix.lower() == ".py"


def _roots(source: Source) -> list[Path]:
    if source.origin != "installed":
        return [Path(source.place)]
    spec = find_spec(re.split(r"[.:]", source.place)[0])  # of a top-level name, so none is imported
    places = spec and (spec.submodule_search_locations or [spec.origin or ""])
    return [Path(place) for place in places or () if place]
