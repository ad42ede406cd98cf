"""Objects that stand for one on the other side. `crossing.py` says what they do."""

import copy
import inspect
from types import MethodType
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from oven_app.threads.crossing import Crossing


class _Proxy:
    __slots__ = ("__weakref__", "_crossing", "_target")
    _crossing: "Crossing"
    _target: Any

    def __init__(self, target: object, crossing: "Crossing") -> None:
        object.__setattr__(self, "_target", target)
        object.__setattr__(self, "_crossing", crossing)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For `isinstance` and `super`."""
        return type(self._target)

    def __getattr__(self, name: str) -> Any:
        raise NotImplementedError

    def __copy__(self) -> Self:
        return type(self)(copy.copy(self._target), self._crossing)

    def __repr__(self) -> str:
        return repr(self._target)

    def __aiter__(self) -> Self:
        return self

    def __anext__(self) -> Any:
        return self.__getattr__("__anext__")()

    def __aenter__(self) -> Any:
        return self.__getattr__("__aenter__")()

    def __aexit__(self, *error: object) -> Any:
        return self.__getattr__("__aexit__")(*error)


class Lent(_Proxy):
    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._target, name)
        return value if name == "deps" else self._crossing.lend(value)  # that is the program's

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._target, name, self._crossing.adopt(value))


class LentFunction(Lent):
    __slots__ = ()

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._crossing.call_lent(self._target, arguments, keywords)


class Adopted(_Proxy):
    """It is also the `self` of the target's methods, so that they can await oven's own hosts."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        crossing, member = self._crossing, inspect.getattr_static(self._target, name, None)
        if inspect.isfunction(member) and name not in getattr(self._target, "__dict__", ()):
            method = MethodType(member, self)
            return crossing.adopt_quick(method) if crossing.app.is_here() else method
        value = getattr(self._target, name)
        return crossing.lend(crossing.adopt(value)) if name == "inner" else crossing.lend_own(value)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._target, name, value)
