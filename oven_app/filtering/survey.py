"""A long output, read once: each line's sign, and how many lines are like it."""

import re
from array import array
from collections import Counter
from itertools import accumulate, islice

from .lines import Line, contains
from .signs import WANTED, Signs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_BATCH_LINES = 1_024
_NUMBER = r"[1-9]\d*|0\d+"  # a lone 0 stays, as "0 failed" is not like "2 failed"
_WORD = r"(?<![\w/\\-])[^\W\d_]+(?![\w/\\-]|\.\w)"  # not a part of a path or a longer name
_SHAPE_CHARS = 200


class Survey:
    """Lines are known by their position, as one that the filter added has no number of its own.

    They are held in a few long strings and arrays: an object for each of millions of short lines
    would take many times the output's size.
    """

    def __init__(self, lines: "Iterator[Line]", keep: tuple[str, ...]) -> None:
        self.numbers = array("I")  # in the original
        self._batches: list[tuple[str, array[int]]] = []  # text, and where each line starts in it
        self._form_at = array("I")
        forms: dict[str, int] = {}  # a form is a line but for its numbers
        wanted: list[int] = []
        while batch := list(islice(lines, _BATCH_LINES)):
            numbers, texts = zip(*batch, strict=True)
            if keep:
                wanted += (at for at, text in enumerate(texts, len(self)) if contains(text, keep))
            self.numbers.extend(numbers)
            joined = "\n".join(texts)
            starts = accumulate((len(text) + 1 for text in texts), initial=0)
            self._batches.append((joined, array("I", starts)))
            plain = re.sub(_NUMBER, "1", joined).split("\n")
            self._form_at.extend(forms.setdefault(form, len(forms)) for form in plain)

        sign_of_form = bytes(map(Signs().of, forms))
        self.signs = bytearray(map(sign_of_form.__getitem__, self._form_at))
        for at in wanted:
            self.signs[at] = WANTED
        self._shape_of_form = _shapes(list(forms), sign_of_form)
        self._shape_counts = Counter(map(self._shape_of_form.__getitem__, self._form_at))
        self.is_repetitive = len(self._shape_counts) * 3 < len(self)  # a log, not prose or code

    def __len__(self) -> int:
        return len(self.numbers)

    def text(self, at: int) -> str:
        joined, starts = self._batches[at // _BATCH_LINES]
        return joined[starts[at % _BATCH_LINES] : starts[at % _BATCH_LINES + 1] - 1]

    def with_sign(self, sign: int) -> "Iterator[int]":
        at = -1
        while (at := self.signs.find(sign, at + 1)) >= 0:
            yield at

    def form(self, at: int) -> int:
        """Equal for lines that differ only in their numbers."""
        return self._form_at[at]

    def shape(self, at: int) -> int:
        """Equal for lines that differ only in their numbers, paths and names."""
        return self._shape_of_form[self._form_at[at]]

    def commonness(self, at: int) -> int:
        return self._shape_counts[self.shape(at)]


def _shapes(forms: list[str], signs: bytes) -> "array[int]":
    """A word counts as a name if it is far rarer in the output than most words of its line."""
    words_in = re.compile(_WORD).findall
    counts = Counter(word for form in forms for word in words_in(form, 0, _SHAPE_CHARS))
    shapes: dict[tuple[int, str], int] = {}
    shape_of_form = array("I")
    for form, sign in zip(forms, signs, strict=True):
        words = words_in(form, 0, _SHAPE_CHARS)
        usual = sorted(map(counts.__getitem__, words))[len(words) // 2] if words else 0
        shape = " ".join([word for word in words if counts[word] * 8 > usual])
        shape_of_form.append(shapes.setdefault((sign, shape), len(shapes)))
    return shape_of_form
