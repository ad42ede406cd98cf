"""Hosts that stand in front of another."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any

from oven.host import Host, Process
from oven_app.extensions.registry import Registry

# Whatever a wrapper does not define is looked up in the host behind it, which types cannot say.
if TYPE_CHECKING:
    _Base = Any
else:
    _Base = object


class HostWrapper(_Base):  # type: ignore[misc]
    def __init__(self, inner: Host) -> None:
        self._inner = inner

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)


class DiscreetHost(HostWrapper):
    """Keeps the variables that extensions hide from every process."""

    def __init__(self, inner: Host, registry: Callable[[], Registry]) -> None:
        super().__init__(inner)
        self._registry = registry

    def spawn(
        self, argv: Sequence[str], *, env: Mapping[str, str], **options: Any
    ) -> AbstractAsyncContextManager[Process]:
        return self._inner.spawn(argv, env=child_environment(env, self._registry()), **options)


def child_environment(variables: Mapping[str, str], registry: Registry) -> dict[str, str]:
    hooks = list(registry.hide_variable)
    return {
        name: value
        for name, value in variables.items()
        if not any(hides(name, value) for hides in hooks)
    }
