"""Which definitions a prompt is about: BM25 over files, then over the best files' definitions."""

import math
import posixpath
import re
from collections import Counter
from typing import NamedTuple

from oven.tools.definitions import Definition, definitions_in
from oven_app.features.first_look.terms import NAME

MAX_PIECE_LINES = 90
NAMED = math.inf  # the score of a member that the prompt names with its class
_PARSED_FILES = 6
_PARSED_TESTS = 2
_FEW_FILES = 12
_MAX_MEMBERS = 6
_TEST_PATH = r"(?:^|/)(?:tests?|__tests__|specs?)/|(?:^|/)test_|[._-](?:test|spec)\.|Tests?\.java$"
_SIDE_PATH = r"(?:^|/)(?:docs?|examples?|benchmarks?|benches|scripts|vendor|third_party)/|\.d\.ts$"


class Piece(NamedTuple):
    score: float
    path: str
    definition: Definition
    covered: float  # the share of the prompt's weight that it holds


def is_test(path: str) -> bool:
    return bool(re.search(_TEST_PATH, path))


class Index:
    def __init__(self, texts: dict[str, str], terms: dict[str, float], of_files: int) -> None:
        """Of `of_files` source files, `texts` has at least those that hold a name."""
        self.texts = texts
        self._counts = {path: _counts(text, terms) for path, text in texts.items()}
        holders = Counter(term for counts in self._counts.values() for term in counts)
        self._weights = {
            term: terms[term] * _rarity(found, of_files if terms[term] == NAME else len(texts))
            for term, found in holders.items()
        }
        self._usual_size = sum(map(len, texts.values())) / max(len(texts), 1) + 1

    def is_rare(self, term: str) -> bool:
        holders = (path for path, counts in self._counts.items() if term in counts)
        return sum(not is_test(path) for path in holders) <= _FEW_FILES

    def code(self) -> list[Piece]:
        """The best first."""
        paths = [path for path in self.texts if not is_test(path)]
        return self._pieces(sorted(paths, key=self._of_file, reverse=True)[:_PARSED_FILES])

    def members(self, names: list[str]) -> list[Piece]:
        """Those with one of these dotted names, whatever their class's size."""
        pairs = [name.split(".") for name in names]
        holders = [
            path
            for path, text in self.texts.items()
            if any(owner in text and own in text for owner, own in pairs) and not is_test(path)
        ]
        return [
            Piece(NAMED, path, each, 1)
            for path in sorted(holders, key=self._of_file, reverse=True)[:_PARSED_FILES]
            for each in definitions_in(path, self.texts[path])
            if ".".join(each.name.split(".")[-2:]) in names
        ][:_MAX_MEMBERS]

    def tests_of(self, path: str) -> list[Piece]:
        stem = _stem(path)

        def nearness(test: str) -> float:
            is_named = _stem(test) == stem
            is_beside = posixpath.dirname(test) == posixpath.dirname(path)
            return self._of_file(test) * (1 + is_named / 2) * (1 + is_beside / 2)

        tests = sorted(filter(is_test, self.texts), key=nearness, reverse=True)[:_PARSED_TESTS]
        pieces = self._pieces(tests, smallest=True)
        return sorted(pieces, key=lambda each: -each.score * nearness(each.path))

    def _of_file(self, path: str) -> float:
        score = self._bm25(self._counts[path], len(self.texts[path]) / self._usual_size, 0.4)
        return (score + 1.5 * self._weight_in(path)) / (2 if re.search(_SIDE_PATH, path) else 1)

    def _pieces(self, paths: list[str], *, smallest: bool = False) -> list[Piece]:
        pieces, total = [], sum(self._weights.values())
        for path in paths:
            lines, of_file = self.texts[path].split("\n"), self._of_file(path)
            for each in _cut(definitions_in(path, self.texts[path]), smallest):
                text = "\n".join(lines[each.first - 1 : each.last])
                if counts := _counts(text, self._weights):
                    score = self._bm25(counts, max(len(text), 500) / 1_500, 0.5) + of_file / 2
                    score += 1.5 * self._weight_in(each.own_name) + self._weight_in(each.name) / 2
                    covered = self._weight_in(f"{path} {each.name} {text}") / total
                    pieces.append(Piece(score, path, each, covered))
        # Of a function's overloads, only the best.
        best = {(each.path, each.definition.name): each for each in sorted(pieces)}
        return sorted(best.values(), reverse=True)

    def _bm25(self, counts: dict[str, int], size: float, size_matters: float) -> float:
        damping = 1.2 * (1 - size_matters + size_matters * size)
        return sum(self._weights[term] * n * 2.2 / (n + damping) for term, n in counts.items())

    def _weight_in(self, text: str) -> float:
        return sum(self._weights[term] for term in _counts(text, self._weights))


def _rarity(found: int, of_files: int) -> float:
    return math.log(1 + (of_files - found + 0.5) / (found + 0.5))


def _counts(text: str, terms: dict[str, float]) -> dict[str, int]:
    lower = text.lower()
    return {term: found for term in terms if (found := lower.count(term))}


def _cut(definitions: list[Definition], smallest: bool) -> list[Definition]:
    """Pieces that do not overlap: whole ones if they are short, and else their members."""
    pieces: list[Definition] = []
    for each, following in zip(definitions, [*definitions[1:], None], strict=False):
        has_members = following is not None and following.depth > each.depth
        is_split = has_members and len(each.lines) > (25 if smallest else MAX_PIECE_LINES)
        is_field = each.depth > 0 and each.last == each.named_at
        if not (is_split or is_field) and not (pieces and each.last <= pieces[-1].last):
            pieces.append(each)
    return pieces


def _stem(path: str) -> str:
    name = posixpath.basename(path).partition(".")[0].lower()
    return re.sub(r"^_?test_|_?tests?$", "", name).lstrip("_")
