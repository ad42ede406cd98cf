"""A named tuple that is compiled late behaves like any other, whatever is asked of it first."""

import copy
import inspect
import typing

import pytest

from oven import tuples
from oven.values import from_data


def define(base):
    class Place(base):
        """Where."""

        path: str
        index: int = 1

        @property
        def label(self):
            return f"{self.path}:{self.index}"

    return Place


def by_position(kind):
    match kind("a", 2):
        case kind(path, index):
            return path, index


def outcome(use, kind):
    try:
        return repr(use(kind))
    except (TypeError, AttributeError) as error:
        return type(error), str(error)


@pytest.mark.parametrize(
    "use",
    [
        lambda kind: (kind("a"), kind(index=3, path="b").label, kind("a") == ("a", 1)),
        lambda kind: kind(),
        lambda kind: kind._make("ab")._replace(index=0)._asdict(),
        lambda kind: (kind._fields, kind._field_defaults, kind.__doc__, kind.__qualname__),
        lambda kind: (inspect.signature(kind), typing.get_type_hints(kind)),
        lambda kind: copy.deepcopy(kind("a")),
        lambda kind: setattr(kind("a"), "path", "b"),
        lambda kind: setattr(kind("a"), "other", "b"),
        lambda kind: type("Child", (kind,), {})("a"),
        lambda kind: from_data(["a", "2"], kind),
        by_position,
    ],
)
def test_it_is_like_typings(use):
    assert outcome(use, define(tuples.NamedTuple)) == outcome(use, define(typing.NamedTuple))
