"""Turning a source into its `register` function, anew whenever its files have changed."""

import importlib
import itertools
import re
import sys
from collections.abc import Callable
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import trio

from oven import OvenError
from oven.host import Host
from oven.libraries import pkgutil
from oven_app.config.tree import read_tree
from oven_app.extensions.sources import Register, Source

_SNAPSHOT_PREFIX = "oven_extension_"
_installed_packages: set[str] = set()


def is_extension_package(name: str) -> bool:
    """Whether this top-level module was loaded as an extension."""
    return name.startswith(_SNAPSHOT_PREFIX) or name in _installed_packages


class Code(NamedTuple):
    register: Register
    stamp: object = None  # what tells whether its files have changed since
    release: Callable[[], None] = lambda: None  # once it is no longer used


async def load_code(host: Host, source: Source, current: Code | None) -> Code:
    """`current` itself, if nothing has changed."""
    if source.origin == "built-in":
        return current or _built_in(source.place)
    if source.function:
        return current or Code(source.function)
    if source.origin == "installed":
        _installed_packages.add(re.split(r"[.:]", source.place)[0])
        return current or Code(await trio.to_thread.run_sync(pkgutil.resolve_name, source.place))
    root = Path(source.place)
    tree = await read_tree(host, root, lambda path: path.suffix.lower() == ".py")
    files = {path: file.data for path, file in tree.items()}
    if not files:
        raise OvenError(f"{root} is a link to something that is not there.")
    if current and current.stamp == files:
        return current
    return await trio.to_thread.run_sync(_Snapshot(root, files).load)


@cache
def _built_in(module: str) -> Code:
    return Code(importlib.import_module(module).register)


class _Snapshot:
    """Imports an extension from its files as they were read, under a name of its own.

    So a late import cannot bring in code that changed after it was trusted, no bytecode is read
    or written, and the old version stays whole while a new one is tried.
    """

    _numbers = itertools.count(1)

    def __init__(self, root: Path, files: dict[Path, bytes]) -> None:
        self._root, self._files = root, files
        self._name = f"{_SNAPSHOT_PREFIX}{next(self._numbers)}"

    def load(self) -> Code:
        sys.meta_path.insert(0, self)
        try:
            register = getattr(importlib.import_module(self._name), "register", None)
            if not callable(register):
                raise OvenError(f"{self._root} has no function `register(api)`. Add one.")
        except BaseException:
            self._release()
            raise
        return Code(register, self._files, self._release)

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if not self._holds(name):
            return None
        path = self._root.joinpath(*name.split(".")[1:])
        for file in (path / "__init__.py", path.with_name(f"{path.name}.py"), path):
            if file in self._files:
                is_package = file.parent == path
                spec = ModuleSpec(name, self, origin=str(file), is_package=is_package)  # type: ignore[arg-type]
                spec.has_location = True
                return spec
        is_folder = any(path in file.parents for file in self._files)
        return ModuleSpec(name, None, is_package=True) if is_folder else None

    def create_module(self, spec: ModuleSpec) -> None:
        """An ordinary module will do."""

    def exec_module(self, module: ModuleType) -> None:
        file = str(module.__file__)
        exec(compile(self._files[Path(file)], file, "exec", dont_inherit=True), vars(module))

    def _release(self) -> None:
        sys.meta_path.remove(self)
        for name in filter(self._holds, list(sys.modules)):
            del sys.modules[name]

    def _holds(self, module: str) -> bool:
        return module.partition(".")[0] == self._name
