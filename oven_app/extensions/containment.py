"""Calling a feature's code so that its bugs are named and harm nothing else."""

import inspect
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from oven import AssistantMessage, OvenError, ToolContext, ToolResult, UserMessage
from oven.errors import explain, root_cause
from oven.gate import Decision, Verdict
from oven.hooks import RunCall, WrapCall
from oven_app.errors import CommandError
from oven_app.runtime.registry import resolved
from oven_app.state import Row

T = TypeVar("T")
log = logging.getLogger(__name__)

FAULTS = (Exception, SystemExit)  # code that was once a script may call `sys.exit`


def as_rows(rows: Iterable[object]) -> tuple[Row, ...]:
    return tuple(row if isinstance(row, Row) else Row(str(row)) for row in rows)


def _checked(result: T, kind: Any) -> T:
    if not isinstance(result, kind):
        expected = getattr(kind, "__name__", kind)
        raise TypeError(f"a hook returned {type(result).__name__}, not {expected}")
    return result


class Containment:
    def __init__(self, name: str, warn: Callable[[str], None]) -> None:
        self._name = name
        self._warn = warn

    def report(self, error: BaseException) -> None:
        self._warn(self._logged(error))

    def for_slot(self, slot: str, hook: Callable[..., Any]) -> Callable[..., Any]:
        """What happens when a hook breaks depends on its job."""
        match slot:
            case "judge":
                reason = f"The guard of the extension {self._name} is broken."
                return self.hook(hook, lambda *_: Verdict(Decision.DENY, reason), Verdict)
            case "wrap_call":
                return self.wrapper(hook)
            case "on_input":
                return self.hook(hook, lambda message: message, UserMessage | None)
            case "after_reply":
                return self.hook(hook, lambda _, reply: reply, AssistantMessage)
            case "hide_tool" | "hide_variable":
                return self.plain(hook, True)  # it may have been about to hide this one
            case "after_turn" | "on_close":
                return self.listener(hook)
        return self.hook(hook, lambda *_: None)

    def command(self, handler: Callable[..., Any]) -> Callable[..., Any]:
        """Whoever asked gets the error. A plain handler stays plain, so that it runs at once."""

        async def later(pending: Awaitable[Any]) -> Any:
            with self._naming():
                return await pending

        def contained(*arguments: Any) -> Any:
            with self._naming():
                outcome = handler(*arguments)
            return later(outcome) if inspect.isawaitable(outcome) else outcome

        return contained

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
                result: ToolResult = await resolved(wrap(context, watched))
                return _checked(result, ToolResult)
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

    def plain(self, function: Callable[..., T], instead: T) -> Callable[..., T]:
        def contained(*arguments: Any) -> T:
            try:
                return function(*arguments)
            except FAULTS as error:
                self.report(error)
                return instead

        return contained

    @contextmanager
    def _naming(self) -> Iterator[None]:
        try:
            yield
        except FAULTS as error:
            if isinstance(root_cause(error), OvenError | OSError):  # these explain themselves
                raise
            raise CommandError(self._logged(error)) from None

    def _logged(self, error: BaseException) -> str:
        message = f"The extension {self._name} failed: {explain(error)}"
        log.error(message, exc_info=error)
        return message
