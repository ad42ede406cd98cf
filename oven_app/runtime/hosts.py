"""Keeping hidden variables out of child processes."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager

from oven.host import Host, HostWrapper, Process
from oven_app.runtime.registry import Registry


class EnvFilteringHost(HostWrapper):
    """Keeps the variables that extensions hide from every process."""

    def __init__(self, inner: Host, registry: Callable[[], Registry]) -> None:
        super().__init__(inner)
        self._registry = registry

    def spawn(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str]
    ) -> AbstractAsyncContextManager[Process]:
        return self.inner.spawn(argv, cwd=cwd, env=child_environment(env, self._registry()))


def child_environment(variables: Mapping[str, str], registry: Registry) -> dict[str, str]:
    hooks = list(registry.hide_variable)
    return {
        name: value
        for name, value in variables.items()
        if not any(hides(name, value) for hides in hooks)
    }
