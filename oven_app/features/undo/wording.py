"""File names in messages."""

from collections.abc import Sequence


def readable(path: str) -> str:
    """A name may hold line breaks, control characters, or bytes that are not text."""
    return path if path.isprintable() else repr(path)


def some_of(paths: Sequence[str], most: int = 8) -> str:
    rest = len(paths) - most
    return ", ".join(map(readable, paths[:most])) + f" and {rest:,} more" * (rest > 0)
