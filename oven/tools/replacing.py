"""Replacing a span of text so that everything the model did not mean to change stays as it is."""

import re
from collections import Counter
from collections.abc import Callable
from difflib import get_close_matches
from functools import cache
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

from oven.errors import ToolError
from oven.tools.diffs import LineMatcher
from oven.tools.drafts import NoMatch
from oven.tools.text import RAW_BYTE, has_raw_bytes, line_break, shown, split_lines, unspelled
from oven.tools.typography import keep_typography, plain

MAX_PLACES = 100_000
OTHER_WHITESPACE = "Whitespace differed; the file's indentation was kept."
OTHER_TYPOGRAPHY = "The file has other quotes, dashes or spaces; those that you left were kept."


class Replaced(NamedTuple):
    text: str
    times: int
    difference: str = ""  # a sentence on how the file differed from what the model quoted


def replace(text: str, old: str, new: str, everywhere: bool) -> Replaced:
    """Line endings never decide a match. Indentation does, unless only one place fits without."""
    if not old.strip():
        raise ToolError("`old_string` is blank. Quote the text to replace, or use file_write.")
    if old == new:
        raise ToolError("`old_string` and `new_string` are the same, so nothing would change.")
    if has_raw_bytes(text):
        old, new = in_unknown_encoding(text, old, new)
    separator = line_break(text)
    if "\r" in old and old in text:  # the model knows the endings, and may mean to change them
        spans = _find(text, re.escape(old), everywhere)
        return Replaced(text.replace(old, new), len(spans))
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    any_break = r"\r" if separator == "\r" else r"(?:\r\n|(?<!\r)\n)"
    spans = _find(text, any_break.join(map(re.escape, old.split("\n"))), everywhere)
    difference = "" if spans else OTHER_TYPOGRAPHY
    if not spans and not (text.isascii() and old.isascii()):
        pattern = any_break.join(map(re.escape, plain(old).split("\n")))
        spans = _find(plain(text), pattern, everywhere)
    indent: Callable[[str], str] = unchanged
    if not spans:
        difference = OTHER_WHITESPACE
        # Whole lines are matched, so the line breaks around them are no part of the span.
        while old.startswith("\n") and new.startswith("\n"):
            old, new = old[1:], new[1:]
        span, indent = _find_loosely(text, old)
        spans = [span]
    merged = cache(
        lambda found, ending: merge(split_lines(found, separator), old, new, ending, indent)
    )
    pieces, position, line_end, ending = [], 0, -1, separator
    for start, end in spans:
        if start > line_end:  # once a line, however many places it has
            line_end, ending = _end_of_line(text, start, separator)
        pieces += [text[position:start], merged(text[start:end], ending)]
        position = end
    return Replaced("".join(pieces) + text[position:], len(spans), difference)


def unchanged(line: str) -> str:
    return line


def in_unknown_encoding(text: str, old: str, new: str) -> tuple[str, str]:
    if foreign := [char for char in dict.fromkeys(new) if not char.isascii() and char not in text]:
        raise ToolError(
            f"The file is not UTF-8, so {foreign[0]!r} cannot be written to it. "
            r"Keep to ASCII, or spell the bytes of its encoding like \xe9."
        )
    if old == unspelled(old) or old not in text:  # source code may hold such spellings as text
        old, new = unspelled(old), unspelled(new)
    # In GBK or Shift JIS, the second byte of a character can look like ASCII.
    if "@" <= old[:1] <= "~" and re.search(RAW_BYTE.pattern + re.escape(old), text):
        raise ToolError(
            "The file is not UTF-8, and a match may begin inside a character. "
            "Start `old_string` earlier in its line."
        )
    return old, new


def _find(text: str, pattern: str, everywhere: bool) -> list[tuple[int, int]]:
    search = re.compile(pattern)
    spans = [match.span() for match in islice(search.finditer(text), MAX_PLACES + 1)]
    if len(spans) > MAX_PLACES:
        raise ToolError(f"`old_string` matches over {MAX_PLACES:,} places. Narrow it, or use sed.")
    if spans and not everywhere and (second := search.search(text, spans[0][0] + 1)):
        starts = [start for start, _ in spans] if len(spans) > 1 else [spans[0][0], second.start()]
        raise _ambiguous(text, starts, "Add surrounding lines, or set replace_all.")
    return spans


def _ambiguous(text: str, starts: list[int], advice: str) -> ToolError:
    separator = line_break(text)
    numbers = [text.count(separator, 0, start) + 1 for start in starts[:10]]
    lines = ", ".join(map(str, numbers))
    problem = f"`old_string` matches {len(starts)} places (lines {lines}). {advice}"
    whole = split_lines(text)
    found = {number: whole[number - 1].strip() for number in numbers}
    if len(starts) > 10 or len(set(found.values())) < len(numbers):  # a line tells none apart
        return ToolError(problem)
    rows = "\n".join(f"line {number}: {line[:300]}" for number, line in found.items())
    return NoMatch(problem, f"To change one, begin `old_string` with all its line:\n{shown(rows)}")


def _find_loosely(text: str, old: str) -> tuple[tuple[int, int], Callable[[str], str]]:
    lines, wanted = split_lines(text), split_lines(old, "\n")
    bare, bare_wanted = stripped(lines), stripped(wanted)
    size = len(wanted)
    places = [
        n
        for n, line in enumerate(bare)
        if line == bare_wanted[0] and bare[n : n + size] == bare_wanted
    ]
    offsets = [0, *accumulate(map(len, lines))]
    if len(places) > 1:
        advice = "Its whitespace differs from all of them: copy one exactly."
        raise _ambiguous(text, [offsets[n] for n in places], advice)
    found = lines[places[0] : places[0] + size] if places else []
    indent = reindenter(wanted, found, lines) if found else None
    if indent is None:
        raise NoMatch("`old_string` is not in the file.", nearest(lines, wanted))
    start, end = offsets[places[0]], offsets[places[0] + size]
    return (start, end if old.endswith("\n") else end - len(ending_of(found[-1]))), indent


def loosest(line: str) -> str:
    """As the loosest match compares it."""
    return plain(line).strip()


def stripped(lines: list[str]) -> list[str]:
    return list(map(loosest, lines))


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def ending_of(line: str) -> str:
    return "\r\n" if line.endswith("\r\n") else line[-1:] if line.endswith(("\n", "\r")) else ""


def reindenter(
    wanted: list[str], found: list[str], lines: list[str]
) -> Callable[[str], str] | None:
    """Turns the model's indentation into the file's. None if the two nest differently."""
    pairs = {(_indent(a), _indent(b)) for a, b in zip(wanted, found, strict=True) if a.strip()}
    levels = sorted(pairs, key=lambda pair: len(pair[0]))
    steps = [(len(c) - len(a), len(d) - len(b)) for (a, b), (c, d) in pairwise(levels)]
    if any(theirs <= 0 or ours <= 0 for theirs, ours in steps):
        return None
    sample = levels[-1][1] or next(filter(None, map(_indent, lines)), " ")
    unit = sample[-1]

    def reindent(line: str) -> str:
        written = _indent(line)
        if not line.strip():
            return line
        theirs, ours = min(levels, key=lambda pair: abs(len(pair[0]) - len(written)))
        if steps:
            scale = steps[0][1] / steps[0][0]
        elif written[-1:] in ("", unit):
            scale = 1
        else:  # tabs on one side and spaces on the other
            scale = len(ours) / len(theirs) if ours and theirs else 1 / 4 if unit == "\t" else 4
        more = round((len(written) - len(theirs)) * scale)
        return (ours + unit * more)[: max(0, len(ours) + more)] + line[len(written) :]

    return reindent


def nearest(lines: list[str], quoted: list[str]) -> str:
    """The part of the file that has the most lines in common with what the model wrote."""
    bare, wanted = stripped(lines), stripped(quoted)
    positions = {line: n for n, line in enumerate(wanted) if len(line) > 3}
    votes = Counter(n - positions[line] for n, line in enumerate(bare) if line in positions)
    if not votes:
        longest = max(wanted, key=len)
        word = max(re.findall(r"\w+", longest), key=len, default="")
        likely = [line for line in bare if word in line] or bare
        short = [line for line in likely[:2_000] if len(line) < 300]
        for line in get_close_matches(longest[:300], short, 1):
            votes[bare.index(line) - wanted.index(longest)] = 1
    if not votes:
        return ""
    start = max(0, votes.most_common(1)[0][0])
    excerpt = enumerate(lines[start : start + min(len(wanted) + 1, 30)], start + 1)
    rows = (f"{number}\t{line.removesuffix(ending_of(line))[:300]}" for number, line in excerpt)
    return "The nearest text is:\n" + shown("\n".join(rows))


def _end_of_line(text: str, position: int, separator: str) -> tuple[int, str]:
    """Where the line ends, and how. A last line without an ending takes after the one before."""
    found = text.find(separator, position)
    index = found if found >= 0 else text.rfind(separator)
    ending = "\r\n" if index > 0 and text[index - 1 : index + 1] == "\r\n" else separator
    return found if found >= 0 else len(text), ending


def merge(found: list[str], old: str, new: str, ending: str, indent: Callable[[str], str]) -> str:
    """`new`, with the file's own bytes for the lines that it shares with `old`."""
    old_lines, new_lines = split_lines(old, "\n"), split_lines(new, "\n")
    merged = []
    for tag, i1, i2, j1, j2 in LineMatcher(old_lines, new_lines).get_opcodes():
        if tag == "equal":
            merged += found[i1:i2]
            continue
        changed = keep_typography(found[i1:i2], old_lines[i1:i2], new_lines[j1:j2])
        for n, line in enumerate(changed):
            neighbour = found[max(0, min(i1 + n, i2 - 1))]
            merged.append(indent(line).replace("\n", ending_of(neighbour) or ending))
    return "".join(merged)
