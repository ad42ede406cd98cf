"""Codex's `rules/*.rules`: those that forbid a command or ask about it."""

import ast
import itertools
import shlex
from pathlib import Path
from typing import Any

from oven.errors import explain
from oven_app.compat.places import Place, unreadable_rules
from oven_app.config.borrowed import BorrowedRule
from oven_app.storage.files import names_in, read_small_text

_KEYS = {"forbidden": "deny", "prompt": "ask"}
MAX_FORMS = 1_000  # of one rule, as its choices multiply


async def read_rules(place: Place) -> None:
    folder = place.folder / "rules"
    for name in await names_in(place.host, folder):
        if name.lower().endswith(".rules"):
            await _read_file(place, folder / name)


async def _read_file(place: Place, path: Path) -> None:
    try:
        text = await read_small_text(place.host, str(path), name=str(path))
    except OSError as error:
        raise unreadable_rules(path, explain(error).rstrip(".")) from None
    try:
        statements = ast.parse(text).body  # Starlark is written like Python. Nothing is run.
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        if any(word in text.replace("\0", "") for word in _KEYS):
            raise unreadable_rules(path, f"it cannot be read: {error}") from None
        place.leave(path, f"all of it, as it cannot be read: {error}", is_urgent=True)
        return
    allowing = 0
    for statement in statements:
        try:
            fields = _fields(statement)
            key = _KEYS.get(fields.get("decision", "allow"))
            choices = [each if isinstance(each, list) else [each] for each in fields["pattern"]]
            forms = list(map(shlex.join, itertools.islice(itertools.product(*choices), MAX_FORMS)))
        except (ValueError, TypeError, KeyError):
            written = ast.unparse(statement)
            restricts = any(word in written for word in _KEYS)
            place.leave(path, f"line {statement.lineno}, no plain prefix_rule", is_urgent=restricts)
            continue
        allowing += not key
        for number, form in enumerate(forms if key else ()):
            rule = BorrowedRule(str(key), "bash", f"{form} *", str(path))
            place.take(rule, path, "" if number else f"{key} rule")
    if allowing:
        place.leave(path, "its allow rules, which are for leaving the sandbox")


def _fields(statement: ast.stmt) -> dict[str | None, Any]:
    match statement:
        case ast.Expr(ast.Call(ast.Name("prefix_rule"), [], keywords)):
            return {each.arg: ast.literal_eval(each.value) for each in keywords}
    raise ValueError(statement)
