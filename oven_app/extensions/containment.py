"""Calling a feature's code so that its bugs are named and harm nothing else."""

import inspect
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from oven import OvenError, ToolContext, ToolResult
from oven.errors import explain, root_cause
from oven.hooks import RunCall, WrapCall

T = TypeVar("T")
log = logging.getLogger(__name__)

FAULTS = (Exception, SystemExit)  # code that was once a script may call `sys.exit`


async def resolved(value: T | Awaitable[T]) -> T:
    return await value if inspect.isawaitable(value) else value


def _checked(result: T, kind: Any) -> T:
    if not isinstance(result, kind):
        expected = getattr(kind, "__name__", kind)
        raise TypeError(f"a hook returned {type(result).__name__}, not {expected}")
    return result


class Containment:
    def __init__(self, name: str, warn: Callable[[str], None]) -> None:
        self._name = name
        self._warn = warn

    def report(self, error: BaseException) -> str:
        message = f"The extension {self._name} failed: {explain(error)}"
        log.error(message, exc_info=error)
        self._warn(message)
        return message

    def hook(
        self, hook: Callable[..., Any], instead: Callable[..., T], returns: Any = object
    ) -> Callable[..., Coroutine[Any, Any, T]]:
        """An `OvenError` is the hook's way to stop things. After any other, `instead` answers."""

        async def contained(*arguments: Any) -> T:
            try:
                result: T = _checked(await resolved(hook(*arguments)), returns)
            except FAULTS as error:
                if isinstance(root_cause(error), OvenError):
                    raise
                self.report(error)
                return instead(*arguments)
            return result

        return contained

    def wrapper(self, wrap: WrapCall) -> WrapCall:
        """A broken wrapper fails the call. An error from further in is not its fault."""

        async def contained(context: ToolContext, run: RunCall) -> ToolResult:
            from_inside: list[BaseException] = []

            async def watched(context: ToolContext) -> ToolResult:
                try:
                    return await run(context)
                except Exception as error:
                    from_inside.append(root_cause(error))
                    raise

            try:
                return _checked(await wrap(context, watched), ToolResult)
            except FAULTS as error:
                if isinstance(cause := root_cause(error), OvenError) or cause in from_inside:
                    raise
                self.report(error)
                return ToolResult(f"The extension {self._name} broke this call.", is_error=True)

        return contained

    def listener(self, listener: Callable[..., Any]) -> Callable[..., Coroutine[Any, Any, None]]:
        """For code that has nothing to stop: every error is only reported."""

        async def contained(*arguments: Any) -> None:
            try:
                await resolved(listener(*arguments))
            except FAULTS as error:
                self.report(error)

        return contained

    def predicate(self, predicate: Callable[..., bool]) -> Callable[..., bool]:
        def contained(*arguments: Any) -> bool:
            try:
                return predicate(*arguments)
            except FAULTS as error:
                self.report(error)
                return False

        return contained
