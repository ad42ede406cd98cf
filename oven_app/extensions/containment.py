"""Calling a feature's code so that its bugs are named and harm nothing else."""

import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, TypeVar

from oven import AssistantMessage, OvenError, ToolContext, ToolResult, UserMessage
from oven.errors import explain, root_cause
from oven.gate import Decision, Verdict
from oven.hooks import RunCall, WrapCall
from oven_app.errors import CommandError
from oven_app.runtime.parts import Runtime
from oven_app.runtime.registry import is_awaitable
from oven_app.state import Row

T = TypeVar("T")
log = logging.getLogger(__name__)

FAULTS = (Exception, SystemExit)  # code that was once a script may call `sys.exit`
_MESSAGE_OR_NONE = UserMessage | None


def as_rows(rows: Iterable[object]) -> tuple[Row, ...]:
    return tuple(row if isinstance(row, Row) else Row(str(row)) for row in rows)


def _nothing(*_: object) -> None:
    return None


def _last_argument(*arguments: T) -> T:
    return arguments[-1]


def _refuse(result: object, kind: Any) -> NoReturn:
    expected = getattr(kind, "__name__", kind)
    raise TypeError(f"a hook returned {type(result).__name__}, not {expected}")


class Containment:
    def __init__(self, name: str, runtime: Runtime) -> None:
        self._name = name
        self._runtime = runtime

    def report(self, error: BaseException) -> None:
        self._runtime.warn(self._logged(error))

    def for_slot(self, slot: str, hook: Callable[..., Any]) -> Callable[..., Any]:
        """What happens when a hook breaks depends on its job."""
        match slot:
            case "judge":
                reason = f"The guard of the extension {self._name} is broken."
                return self.hook(hook, lambda *_: Verdict(Decision.DENY, reason), Verdict)
            case "wrap_call":
                return self.wrapper(hook)
            case "on_input":
                return self.hook(hook, _last_argument, _MESSAGE_OR_NONE)
            case "after_reply":
                return self.hook(hook, _last_argument, AssistantMessage)
            case "hide_tool" | "hide_variable":
                return self._hiding(hook)
            case "after_turn" | "on_close":
                return self.listener(hook)
        return self.hook(hook, _nothing)

    def command(self, handler: Callable[..., Any]) -> Callable[..., Any]:
        """Whoever asked gets the error. A plain handler stays plain, so that it runs at once."""
        return _Command(self, handler)

    def hook(
        self, hook: Callable[..., Any], instead: Callable[..., T], returns: Any = object
    ) -> Callable[..., Coroutine[Any, Any, T]]:
        """An `OvenError` is the hook's way to stop things. After any other, `instead` answers."""
        return _Hook(self, hook, instead, returns)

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
                result: Any = wrap(context, watched)
                result = await result if is_awaitable(result) else result
                return result if isinstance(result, ToolResult) else _refuse(result, ToolResult)
            except FAULTS as error:
                if isinstance(cause := root_cause(error), OvenError) or cause in from_inside:
                    raise
                self.report(error)
                return ToolResult(f"The extension {self._name} broke this call.", is_error=True)

        return contained

    def listener(self, listener: Callable[..., Any]) -> Callable[..., Coroutine[Any, Any, None]]:
        """For code that has nothing to stop: every error is only reported."""
        return _Listener(self, listener)

    def _hiding(self, hides: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
        def contained(first: Any, second: Any) -> bool:  # not `*arguments`, for it runs so often
            try:
                return hides(first, second)
            except FAULTS as error:
                self.report(error)
                return True  # it may have been about to hide this one

        return contained

    def plain(self, function: Callable[[], T], instead: T) -> Callable[[], T]:
        def contained() -> T:
            try:
                return function()
            except FAULTS as error:
                self.report(error)
                return instead

        return contained

    @contextmanager
    def naming(self) -> Iterator[None]:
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


# Classes, as a closure is seven objects for the collector to walk, and an app has two hundred.


class _Contained:
    __slots__ = ("_function", "_within")

    def __init__(self, within: Containment, function: Callable[..., Any]) -> None:
        self._within, self._function = within, function


class _Command(_Contained):
    __slots__ = ()

    def __call__(self, *arguments: Any) -> Any:
        with self._within.naming():
            outcome = self._function(*arguments)
        return self._later(outcome) if is_awaitable(outcome) else outcome

    async def _later(self, pending: Awaitable[Any]) -> Any:
        with self._within.naming():
            return await pending


class _Hook(_Contained):
    __slots__ = ("_instead", "_returns")

    def __init__(
        self,
        within: Containment,
        function: Callable[..., Any],
        instead: Callable[..., Any],
        returns: Any,
    ) -> None:
        self._within, self._function = within, function
        self._instead, self._returns = instead, returns

    async def __call__(self, *arguments: Any) -> Any:
        try:
            result = self._function(*arguments)
            if result is not None and is_awaitable(result):
                result = await result
            return result if isinstance(result, self._returns) else _refuse(result, self._returns)
        except FAULTS as error:
            if isinstance(root_cause(error), OvenError):
                raise
            self._within.report(error)
            return self._instead(*arguments)


class _Listener(_Contained):
    __slots__ = ()

    async def __call__(self, *arguments: Any) -> None:
        try:
            if is_awaitable(result := self._function(*arguments)):
                await result
        except FAULTS as error:
            self._within.report(error)
