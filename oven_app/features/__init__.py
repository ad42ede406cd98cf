"""Each module or folder here is one feature, with a `register(api)` like any extension's."""

import importlib
import sys
from types import ModuleType
from weakref import WeakSet

import trio

# `sys.modules` also has those that another thread is still importing.
_preloaded = WeakSet[ModuleType]()


async def preload(module: str) -> None:
    """Import a slow module on a thread, so that an `import` of it after this does not block."""
    await trio.lowlevel.checkpoint_if_cancelled()
    if sys.modules.get(module) not in _preloaded:
        _preloaded.add(
            await trio.to_thread.run_sync(importlib.import_module, module, abandon_on_cancel=True)
        )
