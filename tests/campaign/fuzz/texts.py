"""What models and users write: patches, calls as text, loose JSON, notebooks and prompts."""

import json
from contextlib import suppress

from oven import ToolError, loose_json
from oven.providers.text_calls import find_calls
from oven.tools.notebooks import Notebook
from oven_app.features.apply_patch.hunks import Place, patch
from oven_app.features.apply_patch.lines import Lines
from oven_app.features.apply_patch.syntax import split_patch
from oven_app.features.first_look.terms import MAX_TERMS, terms_of

from . import mutating

PATCH = (
    "*** Begin Patch\n*** Add File: new\n+one\n*** Delete File: old\n*** Update File: a\n"
    "*** Move to: b\n@@ -1,2 +1,2 @@ def f():\n     x = 1\n-    y = 2\n+    y = 3\n@@\n-end\n+End\n"
    "*** End of File\n*** End Patch"
)
PATCH_PIECES = ("@@", "@@ ", "\n@@\n", "\n-", "\n+", "\n ", "*** ", "\r", "\f", "“", " ", "\t")
SOURCE = "def f():\n    x = 1\n    y = 2\n\nend\n"
CALLS = (
    '<tool_call>\n{"name": "bash", "arguments": {"command": "ls"}}\n</tool_call>',
    "<function=bash>\n<parameter=command>\nls\n</parameter>\n</function>",
    '<invoke name="bash"><parameter name="command">ls</parameter></invoke>',
    "<tool_call>bash<arg_key>command</arg_key><arg_value>ls</arg_value></tool_call>",
    '[TOOL_CALLS]bash[ARGS]{"command": "ls"}',
    "```json\n[{'name': 'bash', 'parameters': {'command': 'ls',}}]\n```",
    '<|channel|>commentary to=functions.bash json<|message|>{"command": "ls"}<|call|>',
)
JSON_PIECES = (*"{}[]\"',:`< ", "```", "\\u", "\\ud83d", "\\x", "NaN", "1e999", "9" * 30, "None")
DEEP = '{"function": ' * 505 + "[" * 505 + "]" * 505 + "}" * 505
LOOSE = """{'a': [1, 2.5, True, None,], "b": {"c": "x\ty\\n", 'd': 'it\\'s \\u00e9'},}"""
OUTPUTS = [
    {"output_type": "stream", "text": ["2\n"]},
    {"output_type": "display_data", "data": {"text/plain": ["x"], "image/png": "AA=="}},
    {"output_type": "error", "ename": "E", "evalue": "v", "traceback": ["\x1b[31mE"]},
]
CODE = {"cell_type": "code", "metadata": {}, "execution_count": 1, "outputs": OUTPUTS}
CELLS = [
    {"cell_type": "markdown", "metadata": {}, "source": ["# Title\n", "# %% [code]"], "id": "a"},
    CODE | {"source": "1 + 1\n", "id": "b"},
]
NOTEBOOK = {"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": CELLS}
NOTEBOOK_PIECES = ("# %% [code]\n", "\n# %% [output]\n", "\n# %% [raw] cell 2\n", "\x1b[", "\r")
PROMPT = "Fix `parse_header()` in HttpClient: the Content-Type of get_url(x) is wrongly cached"


def apply_patch(written, source=SOURCE):
    lines, start = Lines(source), 0
    for _, part in split_patch(written):
        if "hunk" in part:
            place = Place(start, part["below"], part["below_again"], part["at_end"])
            start, _ = patch(lines, part["old_string"], part["new_string"], place)
    return lines.text


def patches(rng):
    with suppress(ToolError):
        source = rng.choice([SOURCE, mutating.text(rng, SOURCE, PATCH_PIECES)])
        apply_patch(rng.choice([PATCH, mutating.text(rng, PATCH, PATCH_PIECES)]), source)
    # A right patch changes its lines and no other byte.
    odd = ("", " ", "\t", "\f", "\u2028", "é", "@@", "*** End Patch", "+", "\\")
    lines = [f"{rng.choice(odd)}line {n}{rng.choice(odd)}" for n in range(rng.randint(1, 9))]
    at, ending = rng.randrange(len(lines)), rng.choice(["\n", "\r\n"])
    added, last = [rng.choice(odd) + "new"] * rng.randint(1, 2), rng.choice(["", ending])
    rows = [f" {line}" for line in lines]
    rows[at : at + 1] = [f"-{lines[at]}", *(f"+{line}" for line in added)]
    written = "\n".join(["*** Begin Patch", "*** Update File: a", "@@", *rows, "*** End Patch"])
    wanted = [*lines[:at], *added, *lines[at + 1 :]]
    got = apply_patch(written, ending.join(lines) + last)
    assert got == (ending if last or lines[1:] else "\n").join(wanted) + last, (written, got)


def text_calls(rng):
    whole = rng.choice(CALLS)
    assert [call[:2] for call in find_calls(whole, ["bash"]).calls] == [("bash", {"command": "ls"})]
    if cut := find_calls(whole[: rng.randrange(whole.index("ls") + 2)], ["bash"]):
        assert all(call.problem for call in cut.calls), f"a cut call would run: {cut}"
    if found := find_calls(mutating.text(rng, whole, (*JSON_PIECES, *CALLS, DEEP)), ["bash"]):
        assert all(isinstance(call.arguments, dict) for call in found.calls), found


def loose_values(rng):
    with suppress(ValueError):
        loose_json.loads(mutating.text(rng, LOOSE, JSON_PIECES))
    words = mutating.text(rng, LOOSE, JSON_PIECES).replace("\ud83d", "")
    value = [{words: rng.choice([10**30, -1.5, None])}, words]
    assert loose_json.loads(json.dumps(value)[:-1] + ",]") == value, value
    with suppress(ValueError):
        cut = LOOSE[: rng.randrange(len(LOOSE))]
        raise AssertionError(f"{cut!r} was read as {loose_json.loads(cut)}")


def notebooks(rng):
    content = rng.choice([NOTEBOOK, mutating.value(rng, NOTEBOOK)])
    if not (notebook := Notebook.parse(json.dumps(content, indent=rng.choice([1, None])))):
        return
    with suppress(ToolError):
        saved = notebook.saved_with(mutating.text(rng, notebook.text, NOTEBOOK_PIECES))
        assert Notebook.parse(saved.encode().decode()), "an edit made it invalid"
    longer = json.loads(notebook.saved_with(f"{notebook.text}# %% [code]\nnew\n"))
    assert longer | {"cells": longer["cells"][:-1]} == content, f"a new cell changed {content}"


def prompts(rng):
    terms = terms_of(mutating.text(rng, PROMPT, (*"`(_-İßǅ", "aB" * 99)))
    assert len(terms) <= MAX_TERMS and all(terms), terms
    for term in terms:  # each becomes an argument of a program
        assert term.encode() and term.isprintable() and " " not in term, terms
