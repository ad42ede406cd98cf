"""The lines of a session file. Each is a message or a record, with its number and time."""

import time
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from typing import ClassVar, NamedTuple

from oven import Message, Usage, jsontext
from oven.frozen import frozen
from oven.values import Tagged, from_data, is_member, to_json
from oven_app.errors import ConfigError
from oven_app.replies import TurnResult

FORMAT_VERSION = 1


class Record(Tagged):
    """Something saved that is not a message. `n` and `at` are taken as field names."""

    __slots__ = ()
    # Undo takes it back along with the exchange in which it was saved.
    rewinds: ClassVar[bool] = False
    # The latest of its class is current state, and is repeated in the session's next file.
    carried: ClassVar[bool] = False


@frozen
class Header(Record):
    """The first line of each file. A later one renames the session."""

    id: str
    workspace: str
    title: str
    version: int = FORMAT_VERSION


@frozen
class Cleared(Record):
    """The model no longer sees the messages before this."""

    rewinds = True


@frozen
class Amended(Record):
    """The model sees this message in place of the one numbered `of`."""

    of: int
    message: Message


@frozen
class Rewound(Record):
    """Entries numbered `to` and above are undone."""

    to: int


@frozen
class Restored(Record):
    """The last rewind is undone."""


@frozen
class Spent(Record):
    """The session's usage so far, where the replies in the file would not add up to it."""

    total: Usage


@frozen
class TurnOutcome(Record):
    result: TurnResult


class Entry(NamedTuple):
    n: int  # never reused in a session
    at: float
    value: Message | Record | None  # None for a record of a feature that is not loaded


def new_entry(n: int, value: Message | Record) -> Entry:
    return Entry(n, round(time.time(), 3), value)


def encode(entry: Entry) -> bytes:
    """One object: the entry's number and time, then the keys of its value."""
    head = jsontext.dumps({"n": entry.n, "at": entry.at})
    return b"%b,%b\n" % (head[:-1], to_json(entry.value)[1:])


def decode(lines: Iterable[bytes], on_damage: Callable[[int], object]) -> Iterator[Entry]:
    """A line that cannot be read costs that line alone: `on_damage` gets its number."""
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        try:
            # A crash can leave zeros in front of the next record.
            data = jsontext.loads(line.lstrip(BOM_UTF8 + b"\0"))
            _check_version(data)
            entry = Entry(int(data["n"]), float(data["at"]), _value(data))
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            on_damage(number)
        else:
            yield entry


def _check_version(data: dict[str, object]) -> None:
    if data["type"] == Header.tag and data["version"] != FORMAT_VERSION:
        raise ConfigError(
            f"This session has format version {data['version']}, and this oven reads version "
            f"{FORMAT_VERSION}. Upgrade oven to open it."
        )


def _value(data: dict[str, str]) -> Message | Record | None:
    if is_member(Message, data["type"]):
        return from_data(data, Message)
    return from_data(data, Record) if is_member(Record, data["type"]) else None
