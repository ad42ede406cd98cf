"""Which passages of a long output are worth the room, best first."""

import re
from bisect import bisect_right
from functools import cache
from itertools import chain, islice

from .signs import ERROR, EXIT, HEADING, MENTION, PASS, PLAIN, WANTED, WARNING, unstamped
from .survey import Survey

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Sequence

    Passages = Iterable[Sequence[int]]  # each is shown whole or not at all

BEFORE, AFTER = 2, 5  # lines of context
_BEFORE_EXIT = 10
MAX_REPORT_LINES = 300
_MAX_RARE = 3  # lines of one shape
_MAX_ROUTINE = 5  # lines in a row; so many end a report
_MAX_CANDIDATES = 2_000  # for one stage; no room holds more


def stages(survey: Survey) -> "Iterator[tuple[float, Passages]]":
    """Passages, with the share of the room that they may take. No kind can crowd out the rest."""
    ranking, end = _Ranking(survey), len(survey)
    headings, errors, mentions, warnings = (
        ranking.one_of_each(survey.shape, sign) for sign in (HEADING, ERROR, MENTION, WARNING)
    )
    failures = sorted(headings + errors, key=ranking.by_rarity)
    others = ranking.one_of_each(survey.shape, PLAIN) if survey.is_repetitive else []
    rare = list(filter(ranking.is_rare, others))
    yield 0.03, _alone(range(end))
    yield 0.12, _alone(reversed(range(end)))
    yield 0.6, _alone(survey.with_sign(WANTED))
    yield 0.25, map(ranking.under_heading, failures)
    yield 0.4, _alone(chain.from_iterable(map(ranking.report, ranking.headings[:1])))
    yield 0.25, map(ranking.report, ranking.one_of_each(survey.form, HEADING, in_order=True))
    yield 0.1, map(ranking.under_heading, mentions)
    yield 0.2, map(ranking.in_context, chain(survey.with_sign(WANTED), failures))
    yield 0.03, _alone(warnings)
    yield 0.04, _alone(rare)
    yield 0.05, _alone(reversed(range(end)))
    yield 0.3, map(ranking.report, chain(ranking.headings, errors))
    yield 1, map(ranking.under_heading, ranking.one_of_each(survey.form, HEADING, ERROR))
    yield 0.2, map(ranking.in_context, chain(failures, mentions))
    yield 0.2, map(ranking.under_heading, ranking.one_of_each(survey.form, MENTION))
    yield 0.1, _alone(ranking.one_of_each(survey.form, WARNING))
    yield 0.4, _alone(rare)
    yield 1, map(ranking.report, ranking.headings)


def filling(survey: Survey) -> "Iterator[tuple[float, Passages]]":
    """The two ends grow into the room that is left. A log's end says most, and a text's start."""
    yield 0.1 if survey.is_repetitive else 0.5, _alone(range(len(survey)))
    yield 1, _alone(reversed(range(len(survey))))


def _alone(positions: "Iterable[int]") -> "Passages":
    return ((at,) for at in positions)


class _Ranking:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self.report = cache(self._report)
        self.headings = list(islice(survey.with_sign(HEADING), _MAX_CANDIDATES))

    def one_of_each(
        self, kind: "Callable[[int], int]", *signs: int, in_order: bool = False
    ) -> list[int]:
        firsts: dict[int, int] = {}
        for at in chain.from_iterable(map(self._survey.with_sign, signs)):
            firsts.setdefault(kind(at), at)
        return sorted(firsts.values(), key=None if in_order else self.by_rarity)[:_MAX_CANDIDATES]

    def by_rarity(self, at: int) -> tuple[int, int]:
        """Among equals the later wins, as a run tends to stop soon after what broke it."""
        return max(self._survey.commonness(at), _MAX_RARE).bit_length(), -at

    def is_rare(self, at: int) -> bool:
        return self._survey.commonness(at) <= _MAX_RARE

    def under_heading(self, at: int) -> "Sequence[int]":
        """A line of a report means little without the name of what failed."""
        above = bisect_right(self.headings, at) - 1
        if above >= 0 and at in self.report(self.headings[above]):
            return self.headings[above], at
        return (at,)

    def in_context(self, at: int) -> "Sequence[int]":
        if re.search(EXIT, self._survey.text(at)[:400]):
            return range(max(at - _BEFORE_EXIT, 0), at + 1)
        return range(max(at - BEFORE, 0), min(at + AFTER + 1, len(self._survey)))

    def _report(self, start: int) -> "Sequence[int]":
        """From this line up to the next failure, or to where the run's routine goes on."""
        survey, end, routine = self._survey, start + 1, 0
        for at in range(start + 1, min(start + MAX_REPORT_LINES, len(survey))):
            sign, text = survey.signs[at], unstamped(survey.text(at))
            if sign == PASS or (sign == HEADING and at > start + 2) or routine == _MAX_ROUTINE:
                break
            if sign <= MENTION or text[:1] in (" ", "\t") or self.is_rare(at):
                end, routine = at + 1, 0
            elif text:
                routine += 1
        return range(start, end)
