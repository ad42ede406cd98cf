"""A file's lines from one hunk to the next, so that no hunk has to go through them all again."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress

from oven.tools.replacing import ending_of
from oven.tools.text import line_break, split_lines

Form = Callable[[str], str]  # what is compared of a line


class Lines:
    def __init__(self, text: str) -> None:
        self._split(text)

    def _split(self, text: str) -> None:
        self.text, self.all = text, split_lines(text)
        self._separator = line_break(text)
        self.ending = (ending_of(self.all[0]) if self.all else "") or self._separator
        self._lacks_ending = bool(self.all) and not ending_of(self.all[-1])
        if self._lacks_ending:
            self.all[-1] += self.ending
        self._forms: dict[Form, tuple[list[str], Counter[str]]] = {}

    def in_form(self, form: Form) -> list[str]:
        if form not in self._forms:
            formed = list(map(form, self.all))
            self._forms[form] = formed, Counter(formed)
        return self._forms[form][0]

    def find(self, wanted: list[str], form: Form, start: int) -> Iterator[int]:
        """Where those lines begin, from `start` on. It looks for the rarest of them."""
        have, want = self.in_form(form), list(map(form, wanted))
        counts = self._forms[form][1]
        rarest = min(want, key=counts.__getitem__)
        offset = want.index(rarest)
        with suppress(ValueError):  # the rest of them are before the start
            for _ in range(counts[rarest]):
                at = have.index(rarest, start + offset) - offset
                if have[at : at + len(want)] == want:
                    yield at
                start = at + 1

    def replace(self, start: int, end: int, middle: str) -> None:
        is_inside = start > 0 and end < len(self.all)
        self.all[start:end] = new = split_lines(middle, self._separator)
        text = "".join(self.all)
        self.text = text.removesuffix(ending_of(text)) if self._lacks_ending else text
        if not is_inside:  # the first and last lines decide how lines end
            self._split(self.text)
            return
        for form, (formed, counts) in self._forms.items():
            counts.subtract(formed[start:end])
            formed[start:end] = added = list(map(form, new))
            counts.update(added)
