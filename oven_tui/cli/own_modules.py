"""A shorter way to oven's own modules, of which a start loads over two hundred.

Python's finders and loaders are ready for any kind of module in any place. These are plain source
files in one folder each, with the usual bytecode beside them. All else is left to Python.
"""

import marshal
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import MAGIC_NUMBER, cache_from_source
from types import CodeType

_PACKAGES = ("oven.", "oven_app.", "oven_tui.")
_BYTECODE_ENDING = os.path.basename(cache_from_source("any.py")).removeprefix("any")


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, source: os.stat_result) -> None:
        super().__init__(name, path)
        folder, _, stem = path.removesuffix(".py").rpartition("/")
        self.cached = f"{folder}/__pycache__/{stem}{_BYTECODE_ENDING}"
        # As in PEP 552: no flags, then the time and size of the source that was compiled.
        words = (0, int(source.st_mtime) & 0xFFFFFFFF, source.st_size)
        self._header = MAGIC_NUMBER + b"".join([word.to_bytes(4, "little") for word in words])

    def get_code(self, fullname: str) -> CodeType | None:
        try:
            with open(self.cached, "rb", buffering=0) as file:
                data = file.read()
        except OSError:
            data = b""
        if data.startswith(self._header):
            code: CodeType = marshal.loads(memoryview(data)[len(self._header) :])
            if code.co_filename == self.path:
                return code
        return super().get_code(fullname)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, _: object = None) -> ModuleSpec | None:
        if not path or not name.startswith(_PACKAGES):
            return None
        stem = f"{path[0]}/{name.rpartition('.')[2]}"
        for file, folders in ((f"{stem}.py", None), (f"{stem}/__init__.py", [stem])):
            try:
                loader = _Loader(name, file, os.stat(file))
            except OSError:
                continue
            spec = ModuleSpec(name, loader, origin=file)
            spec.has_location, spec.cached = True, loader.cached
            spec.submodule_search_locations = folders
            return spec
        return None


def take_short_way() -> None:
    if _Finder not in sys.meta_path and not sys.pycache_prefix:
        sys.meta_path.insert(0, _Finder)
