"""Finding features and extensions, and letting each register."""

import importlib
import logging
import pkgutil
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from attrs import frozen

from oven.errors import explain
from oven_app import features
from oven_app.errors import ConfigError
from oven_app.extensions.api import ExtensionApi
from oven_app.extensions.containment import resolved

if TYPE_CHECKING:
    from oven_app.runtime import Runtime

log = logging.getLogger(__name__)

Register = Callable[[ExtensionApi], Any]


@frozen
class LoaderSettings:
    disabled: tuple[str, ...] = ()


class Extensions:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._loaded: list[ExtensionApi] = []

    async def load(self, given: Sequence[Register]) -> None:
        """Every module of `features` is one feature. Those given come later, so they win."""
        disabled = self._runtime.config.read(LoaderSettings).disabled
        for module in pkgutil.iter_modules(features.__path__):
            if module.name not in disabled:
                feature = importlib.import_module(f"{features.__name__}.{module.name}")
                await self._register(module.name, feature.register)
        for register in given:
            await self._register(register.__name__, register)

    async def unload(self) -> None:
        while self._loaded:
            await self._loaded.pop().unload()

    async def _register(self, name: str, register: Register) -> None:
        api = ExtensionApi(name, self._runtime)
        self._loaded.append(api)
        try:
            await resolved(register(api))
        except ConfigError:
            raise
        except Exception as error:
            log.exception("%s did not load", name)
            await self._loaded.pop().unload()
            self._runtime.warn(f"The extension {name} did not load: {explain(error)}")
