"""What of the ranking the model gets: the text where oven is fairly sure, and else only places."""

from typing import NamedTuple

from attrs import evolve

from oven import Agent, History, UserMessage
from oven.messages import Origin, Text
from oven.tools.definitions import definitions_in
from oven.wording import as_data, file_block, some_of
from oven_app import ExtensionApi
from oven_app.extensions.unseen_calls import call_unseen
from oven_app.features.first_look.ranking import MAX_PIECE_LINES, NAMED, Index, Piece
from oven_app.features.first_look.terms import NAME

MAX_CODE_CHARS = 6_500
MAX_TEST_CHARS = 2_000
MAX_PLACES = 8
_MAX_WHOLE_FILE_CHARS = 4_000
_MAX_IMPORT_LINES = 20
_MAX_PLACES_IN_A_FILE = 3
_BEST_MEMBERS = 2  # of a class that the prompt names; the others are seldom meant
_CLEAR_LEAD = 1.15
_MIN_COVERED = 0.25  # of the prompt's weight, by one of the best definitions
_MIN_SCORE = 0.45  # of the best one's
_LEAD = "<note>oven searched the project for the prompt's words. It may have missed.</note>"


class Choice(NamedTuple):
    lines: dict[str, list[range]]  # to show, by file
    places: list[Piece]


def choose(
    texts: dict[str, str],
    of_files: int,
    terms: dict[str, float],
    members: list[str],
    *,
    wants_test: bool,
) -> Choice | None:
    index = Index(texts, terms, of_files)
    named, ranked = index.members(members), index.code()
    if not (named or any(each.covered >= _MIN_COVERED for each in ranked[:3])):
        return None
    ranked = [each for each in ranked[:MAX_PLACES] if each.score >= ranked[0].score * _MIN_SCORE]
    code = [*named, *(each for each in ranked if not any(_overlap(each, one) for one in named))]
    # Once a member is found, its namesakes and the rest of its class are not meant.
    found = {word for each in named for word in each.definition.name.lower().split(".")}
    names = [name for name in terms.keys() - found if terms[name] == NAME and index.is_rare(name)]
    choice, room = Choice({}, []), MAX_CODE_CHARS
    for piece in code:
        text, shown = texts[piece.path], choice.lines.get(piece.path, [])
        if any(piece.definition.last in lines for lines in shown):
            continue
        is_whole = len(text) <= min(room, _MAX_WHOLE_FILE_CHARS) and not shown
        lines = range(1, text.count("\n") + 2) if is_whole else piece.definition.lines
        body = _text_of(text, lines)
        if len(body) <= room and _is_meant(piece, body, names, code):
            choice.lines[piece.path], room = [*shown, lines], room - len(body)
        elif sum(each.path == piece.path for each in choice.places) < _MAX_PLACES_IN_A_FILE:
            choice.places.append(piece)
    tests = index.tests_of(next(iter(choice.lines), code[0].path))[:2]
    if tests and wants_test and any(each.path in choice.lines for each in code[:2]):
        path, lines = tests[0].path, tests[0].definition.lines
        if len(_text_of(texts[path], lines)) <= MAX_TEST_CHARS:
            head = range(1, definitions_in(path, texts[path])[0].first)  # may open with a licence
            choice.lines[path] = [head[-_MAX_IMPORT_LINES:], tests.pop(0).definition.lines]
    choice.places.extend(tests[:1])
    return choice


def _text_of(text: str, lines: range) -> str:
    return "\n".join(text.split("\n")[lines.start - 1 : lines.stop - 1])


def _overlap(one: Piece, other: Piece) -> bool:
    first, second = one.definition, other.definition
    return one.path == other.path and first.first <= second.last and second.first <= first.last


def _is_meant(piece: Piece, body: str, names: list[str], ranked: list[Piece]) -> bool:
    """The prompt names it or, if it is clearly the best, names something in it."""
    if len(piece.definition.lines) > MAX_PIECE_LINES:
        return False
    *classes, own_name = piece.definition.name.lower().split(".")
    if piece.score == NAMED or own_name in names:
        return True
    holds_name = any(name in body.lower() for name in names if name not in classes)
    if any(name in classes for name in names) and (holds_name or piece in ranked[:_BEST_MEMBERS]):
        return True
    leads = all(piece is each or piece.score > each.score * _CLEAR_LEAD for each in ranked)
    return (
        leads and len(body) <= _MAX_WHOLE_FILE_CHARS and any(name in body.lower() for name in names)
    )


async def show(api: ExtensionApi, choice: Choice) -> None:
    """Whatever is shown or named is read as the model would read it, so that guards hold."""
    shown = {}
    for path, ranges in choice.lines.items():
        in_order = sorted(filter(None, ranges), key=lambda each: each.start)
        if pages := [page for lines in in_order if (page := await _read(api.agent, path, lines))]:
            shown[path] = "\n…\n".join(pages)
    places: dict[str, list[str]] = {}
    for piece in choice.places:
        places.setdefault(piece.path, []).append(piece.definition.label)
    # A file that is only named brings neither its folder's instructions nor a language server.
    trier = evolve(api.agent, history=History(), read_only=True)
    rows = [
        f"{path}: {', '.join(labels)}"
        for path, labels in places.items()
        if path in shown or await _read(trier, path, range(1, 2)) is not None
    ]
    parts = [file_block(path, text) for path, text in shown.items()]
    if rows:
        parts.append(
            as_data(api.mask("\n".join(["Perhaps also:" if shown else "Perhaps:", *rows])))
        )
    if shown:
        api.notify(f"Looked at {some_of(list(shown), 3)}.")
    if parts:
        api.agent.history.append(UserMessage(tuple(map(Text, (_LEAD, *parts))), Origin.NOTE))


async def _read(reader: Agent, path: str, lines: range) -> str | None:
    # A project may have a folder named `~`.
    written = f"./{path}" if path.startswith("~") else path
    arguments = {"path": written, "offset": lines.start, "limit": len(lines)}
    result = await call_unseen(reader, "file_read", arguments, call_id="first_look")
    return None if result.is_error else result.for_people
