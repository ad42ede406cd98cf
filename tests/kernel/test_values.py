"""A value that fits its type reaches a tool as the model wrote it."""

import enum
from dataclasses import dataclass
from typing import Any, Literal

import jsonschema
import pytest

from oven import tool
from oven.schema import InvalidValue, parse, schema_of


class Unit(enum.Enum):
    MILLI = "mW"
    MEGA = "MW"


@dataclass
class Counted:
    value: int


@dataclass
class Coded:
    value: str


@dataclass
class Labelled:
    type: str
    tag: str = "x"


@dataclass
class Change:
    owner: str | None = "keep"
    extra: Any = "keep"


@pytest.mark.parametrize(
    ("kind", "written", "expected"),
    [
        (Literal["mW", "MW"], "MW", "MW"),
        (Unit, "MW", Unit.MEGA),
        (Literal[Unit.MEGA], "MW", Unit.MEGA),
        (Literal[1, "1", True], "1", "1"),
        (Literal[1, "1", True], True, True),
        (Literal[None, "none"], "none", "none"),
        (Literal["none", None], None, None),
        (tuple[int, str], [1, "007"], (1, "007")),
        (list[int] | list[str], ["007"], ["007"]),
        (int | Literal["007"], "007", "007"),
        (Counted | Coded, {"value": "007"}, Coded("007")),
        (list[int | None], [1, None], [1, None]),
        (float, 2**53 + 1, 2**53 + 1),
        (dict[int, str], {"1": "007"}, {1: "007"}),
        (Labelled, {"type": "x"}, Labelled("x")),
        (Change, {"owner": None, "extra": None}, Change(None, None)),
    ],
)
def test_a_valid_value_is_offered_and_arrives_unchanged(kind, written, expected):
    jsonschema.validate(written, schema_of(kind))
    assert repr(parse(written, kind)) == repr(expected)


@pytest.mark.parametrize(
    ("kind", "written", "problem"),
    [
        (Literal["mW", "MW"], "mw", "one of mW, MW"),
        (Literal["none", "all"], None, "one of none, all"),
        (Literal[0, 1], True, "one of 0, 1"),
        (tuple[int, str], [1, "a", "b"], "a list of exactly 2"),
        (dict[int, str], {"1": "a", "01": "b"}, "repeats an earlier key"),
    ],
)
def test_a_value_with_no_single_meaning_is_refused(kind, written, problem):
    with pytest.raises(InvalidValue, match=problem):
        parse(written, kind)


def test_null_is_a_value_where_the_type_has_it_and_otherwise_means_the_default():
    @tool
    def assign(owner: str | None = "keep", tries: int = 3, size: int | str = 1) -> None: ...

    assert assign.parse({"owner": None, "tries": None, "size": None}) == {"owner": None}
