"""Type parameters for type checkers alone.

At run time they are `Any`, and the classes that have them are plain, so JSON forms and the start
are as without them.
"""

from typing import TYPE_CHECKING, Any

NONE: Any = None  # a default for what is of such a type

if TYPE_CHECKING:
    from typing import Generic as Generic

    from typing_extensions import TypeForm as TypeForm
    from typing_extensions import TypeVar

    from oven.events import Event

    Sent = TypeVar("Sent", covariant=True, default=Any)  # what `send` returns for a command
    Ran = TypeVar("Ran", covariant=True, default=Sent)  # and what `run` returns
    Held = TypeVar("Held", covariant=True, default=Any)  # a result's `output`
    Deps = TypeVar("Deps", covariant=True, default=Any)  # what a program gives its tools
    Output = TypeVar("Output", default=None)
    Kind = TypeVar("Kind", bound=Event, covariant=True, default=Event)
else:

    class Generic:
        __slots__ = ()

        def __class_getitem__(cls, _):
            return cls

    TypeForm = Generic
    Sent = Ran = Held = Deps = Output = Kind = Any
