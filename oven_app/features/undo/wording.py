"""File names in messages."""

from collections.abc import Sequence

from oven.wording import some_of


def readable(path: str) -> str:
    """A name may hold line breaks, control characters, or bytes that are not text."""
    return path if path.isprintable() else repr(path)


def some_paths(paths: Sequence[str], most: int = 8) -> str:
    return some_of([readable(path) for path in paths], most)
