"""A source file by its definitions: the list of them, or those with a given name."""

import difflib
import re

from oven.errors import ToolError
from oven.tools.definitions import Definition, definitions_in
from oven.tools.paging import MAX_PAGE_CHARS, numbered
from oven.tools.text import line_break, split_lines
from oven.wording import count, some_of

READ_ON = " Read on with `symbol`, or `offset` and `limit`."
FIND_THEM = " Find them with grep."
_MIN_DEFINITIONS = 5  # with fewer, the file is mostly data, which an outline says nothing about
_MANY_DEFINITIONS = 200
_MAX_HEAD_LINES = 30
_MAX_OUTLINE_CHARS = 24_000
_MAX_NAMESAKES = 8
_KEYWORDS = re.compile(
    r"^((async|pub|export|const|def|class|function|func|fn|struct|impl|type|interface)\s+)+"
)


class Source:
    def __init__(self, path: str, text: str) -> None:
        text = text.replace(line_break(text), "\n")
        self._lines = split_lines(text)
        self._definitions = definitions_in(path, text)

    def outline(self) -> str:
        """The imports and the definitions. Empty if the first page would tell more."""
        long = _of_several_lines(self._definitions)
        if len(long) < _MIN_DEFINITIONS:
            return ""
        head = numbered(self._lines, range(1, min(long[0].first, _MAX_HEAD_LINES + 1)))
        note = f"[Outline of {count(len(self._lines), 'line')}.{READ_ON}]"
        return "\n".join([head[: MAX_PAGE_CHARS // 4], note, _table(self._definitions)]).lstrip(
            "\n"
        )

    def symbols(self, wanted: str) -> str:
        """The text of each definition that is named. Commas part several names."""
        if not self._definitions:
            raise ToolError("No definitions are known in this file. Use grep, or `offset`.")
        exact = any(wanted in (each.name, each.own_name) for each in self._definitions)
        names = [wanted] if exact else re.sub(r"\([^()]*,[^()]*\)|<.*?>", "", wanted).split(",")
        found = {name.strip(): self._named(name.strip()) for name in names if name.strip()}
        misses = [self._miss(name) for name, namesakes in found.items() if not namesakes]
        if not any(found.values()):
            raise ToolError(" ".join(misses) or "`symbol` is a name, such as Parser.parse.")
        parts, room = [], MAX_PAGE_CHARS
        for name, namesakes in found.items():
            if len(namesakes) > _MAX_NAMESAKES:
                labels = some_of([each.label for each in namesakes], 50)
                parts.append(f"[{name} names several definitions: {labels}.]")
                continue
            for each in namesakes:
                parts.append(f"@@ {each.label}\n{self._body(each, room)}")
                room -= len(parts[-1])
        return "\n".join(parts + [f"[{miss}]" for miss in misses])

    def _body(self, definition: Definition, room: int) -> str:
        if len(text := numbered(self._lines, definition.lines)) <= room:
            return text
        members = [
            each
            for each in self._definitions
            if each.depth > definition.depth and each.first in definition.lines
        ]
        if len(members) >= _MIN_DEFINITIONS and len(table := _table(members)) <= room:
            return f"[Too long to show whole. Its members:]\n{table}"
        rows = text[: max(room, 0)].split("\n")[:-1]
        return "\n".join([*rows, f"[Continue with offset={definition.first + len(rows)}.]"])

    def _named(self, wanted: str) -> list[Definition]:
        """The best fits. Outer names may be missing or wrong, as a module's or a subclass's is."""
        if exact := [each for each in self._definitions if each.name == wanted]:
            return _outermost(exact)
        parts = _parts(wanted)
        known = [(_parts(each.name), each) for each in self._definitions]
        for start in range(len(parts)):
            for spell in (str, _loosely):
                tail = list(map(spell, parts[start:]))
                fits = [each for names, each in known if [*map(spell, names[-len(tail) :])] == tail]
                if fits:
                    return _outermost(fits)
        return []

    def _miss(self, wanted: str) -> str:
        word = _loosely("".join(_parts(wanted)[-1:]))
        outer = _parts(wanted)[:-1]
        # Of those with one name, the last is offered: so one in the wanted class goes last.
        ranked = sorted(self._definitions, key=lambda each: _parts(each.name)[:-1] == outer)
        by_word = {_loosely(each.own_name.split(".")[-1]): each for each in ranked}
        near = difflib.get_close_matches(word, by_word, 5)
        near += sorted((each for each in by_word if word in each), key=len)[:5]
        nearest = [by_word[each] for each in dict.fromkeys(near)]
        labels = [each.label for each in nearest or self._definitions if nearest or not each.depth]
        offer = "Nearest" if nearest else "It defines"
        return f"{wanted} is not defined in this file. {offer}: {some_of(labels, 20)}."


def _parts(name: str) -> list[str]:
    """Of `a.b`, `A::b`, `A#b`, `def b(x)` or Go's `(a *A) b`."""
    name = re.sub(r"^\((?:\w+ )?\*?(\w+)\)", r"\1.", _KEYWORDS.sub("", name))
    return [part for part in re.findall(r"[\w$~]+", name.partition("(")[0]) if part != "prototype"]


def _loosely(name: str) -> str:
    return name.replace("_", "").casefold()


def _outermost(definitions: list[Definition]) -> list[Definition]:
    """A class, without the constructor of the same name inside it."""
    kept: list[Definition] = []
    for each in definitions:
        if not kept or each.last > kept[-1].last:
            kept.append(each)
    return kept


def _of_several_lines(definitions: list[Definition]) -> list[Definition]:
    return [each for each in definitions if each.last > each.named_at]


def _table(definitions: list[Definition]) -> str:
    """As many levels as fit, unless that leaves next to nothing."""
    shown = definitions
    if len(shown) > _MANY_DEFINITIONS:  # fields and constants would crowd out the functions
        shown = _of_several_lines(shown) or shown
    depths = sorted({each.depth for each in shown})
    while True:
        rows = [f"{' ' * each.depth}{each.first}-{each.last} {each.own_name}" for each in shown]
        table, deepest = "\n".join(rows), depths.pop()
        outer = [each for each in shown if each.depth < deepest]
        if len(table) <= _MAX_OUTLINE_CHARS or len(outer) < _MIN_DEFINITIONS * 4:
            break
        shown = outer
    if len(table) > _MAX_OUTLINE_CHARS:
        table = table[:_MAX_OUTLINE_CHARS].rpartition("\n")[0]
    if missing := len(definitions) - table.count("\n") - 1:
        table += f"\n[{count(missing, 'more definition')} not listed.{FIND_THEM}]"
    return table
