import difflib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oven_app import AppState, Mode, Panel, Row, ToolCall, ToolResult, Usage
from oven_tui.ui.regions.panels import panels
from oven_tui.ui.regions.status import status
from oven_tui.ui.render import calls, notes, theme
from oven_tui.ui.render.diff import Diff
from oven_tui.ui.render.markdown import MarkdownStream, markdown
from oven_tui.ui.render.text import clip, cut, cut_at_spaces, width_of

PIECES = [
    "word ",
    "日本",
    "\n",
    "\n\n",
    "```py\n",
    "```\n",
    "| a | b |\n",
    "|--|--|\n",
    "- ",
    "1. ",
]
PIECES += [
    "**",
    "`",
    "> ",
    "# ",
    "  ",
    '"""',
    "\x1b[2J",
    "&#27;",
    "\r\n",
    "[a](b)",
    "\t",
    "e\u0301",
]
DOCUMENTS = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)


def plain(lines):
    return "\n".join("".join(text for _, text in line).rstrip() for line in lines)


def styled(lines, style):
    return [text for line in lines for styles, text in line if style in styles and text]


@settings(max_examples=80)
@given(DOCUMENTS, st.integers(1, 9))
def test_markdown_is_the_same_however_it_arrives_and_is_inert(source, size):
    stream, lines = MarkdownStream(), []
    for start in range(0, len(source), size):
        lines += stream.feed(source[start : start + size], 30)
        assert "\x1b" not in plain(stream.preview(30))
    lines += stream.finish(30)
    assert lines == markdown(source, 30)
    assert "\x1b" not in plain(lines)
    assert plain(lines).count("word") == source.count("word")


@settings(max_examples=40)
@given(st.text("ab 日e\u0301", max_size=40), st.integers(3, 12))
def test_cut_and_clipped_rows_fit(text, width):
    for rows in (cut([("", text)], width), cut_at_spaces([("", text)], width)):
        assert "".join(piece for row in rows for _, piece in row) == text
        assert max(map(width_of, [*rows, clip([("", text)], width)])) <= width


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("- one two three four five\n  - six", "• one two three four\n  five\n  • six"),
        ("Run `git commit -m x` now", "Run git commit -m x\nnow"),
        ("Then run `git commit -m x`.", "Then run\ngit commit -m x."),
        ("1. Run:\n   ```\n   a\n     b\n   ```", "1. Run:\n\na\n  b"),
        ("````md\n```\n````\nafter", "```\n\nafter"),
        ("<b>[x]: y</b>\n[x]: y", "<b>[x]: y</b>\n[x]: y"),
        ("[docs](http://a.b)", "docs (http://a.b)"),
        ("a | b\n--|--\n1 | 2", "a  b\n─  ─\n1  2"),
        ("Code:\n\n    # a*b*c", "Code:\n\n    # a*b*c"),
        ("- a\n\n    *b*", "• a\n\n    b"),
        ("ls | wc", "ls | wc"),
        ("a **b\nc** `d\ne`\nf", "a b c d e\nf"),
        ("a *b\n- c\n*.py\nd", "a *b\n• c\n*.py\nd"),
        ("__init__.py 2*3*4", "__init__.py 2*3*4"),
        ("__a b__ *c*", "a b c"),
        ("- 一二三四五六七八九，十", "• 一二三四五六七八\n  九，十"),
        (
            "|a|b|\n|-|-|\n|whole_word|cc<br>dd ee ff|",
            "a  whole_word\nb  cc dd ee ff",
        ),
        (
            "|a|b|c|\n|-|-|-|\n|1234567890|1234567890|1234567890|",
            "a  1234567890\nb  1234567890\nc  1234567890",
        ),
    ],
)
def test_markdown_at_twenty_columns(source, shown):
    assert plain(markdown(source, 20)) == shown


def test_a_document_is_reflowed_and_a_report_keeps_its_columns():
    source = "# One\ntwo\nthree\n- four\n  five\n\nsix"
    assert plain(markdown(source, 20, reflow=True)) == "One\ntwo three\n• four five\n\nsix"
    report = "ok  one two three four five\nplain"
    assert plain(notes.report(report, 20)) == "ok  one two three\n    four five\nplain"


def test_the_diff_of_a_minified_file_is_folded():
    result = ToolResult("", diff="@@ -0,0 +1 @@\n+" + "x" * 100_000)
    lines = calls.finished(ToolCall("1", "file_write", {}), "app.min.js", result, 0, 80)
    assert len(lines) < 60
    assert "ctrl-o" in plain(lines[-1:])


def test_a_string_stays_highlighted_across_lines():
    lines = markdown('```python\nx = """if\nif"""\nif x: pass\n```', 80)
    assert "".join(styled(lines, theme.GOOD)) == '"""ifif"""'
    assert styled(lines, theme.SPECIAL) == ["if", "pass"]


def test_a_diff_is_numbered_and_marks_the_changed_words():
    old = [f"line {number}\n" for number in range(1, 21)]
    new = [*old[:1], "line two\n", *old[2:19], "++ plus\n", old[19]]
    diff = Diff("".join(difflib.unified_diff(old, new, "a/f", "b/f", n=0)))
    assert plain(diff.lines(40)) == "   2 - line 2\n   2 + line two\n       ⋮\n  20 + ++ plus"
    assert styled(diff.lines(40), theme.REMOVED_WORDS) == ["2"]
    assert styled(diff.lines(40), theme.ADDED_WORDS) == ["two"]
    assert plain([diff.totals()]) == " +2 -1"


def test_each_side_of_a_diff_has_its_own_syntax():
    diff = Diff('+++ b/a.py\n@@ -1,2 +1,2 @@\n-x = """\n+x = 1\n if y: pass\n')
    assert styled(diff.lines(40), theme.SPECIAL) == ["if", "pass"]


def test_a_table_wraps_its_sentences_while_there_is_room_for_them():
    source = "|a|b|\n|-|-|\n|key|one two three four five six seven|"
    assert plain(markdown(source, 30)).endswith("key  one two three four five\n     six seven")
    assert plain(markdown(source, 24)) == "a  key\nb  one two three four\n   five six seven"


def test_each_level_of_heading_differs_even_without_colour():
    lines = markdown("# a\n## a\n### a\n#### a\na", 20)
    looks = [style.replace(theme.SPECIAL, "").strip() for line in lines for style, t in line if t]
    assert len(set(looks)) == len(looks) == 5


@pytest.mark.parametrize(
    ("width", "shown"),
    [
        (80, "✓ Read file0.py, file1.py, file2.py · Searched for a b"),
        (50, "✓ Read file0.py and 2 more · Searched for a b"),
        (40, "✓ Read 3 files · Searched for 1 pattern"),
    ],
)
def test_a_run_of_reads_names_as_many_as_fit(width, shown):
    reads = [(ToolCall("", "file_read", {}), f"file{number}.py") for number in (0, 1, 0, 2)]
    assert plain([calls.run_of([*reads, (ToolCall("", "grep", {}), "a\nb")], width)]) == shown


def test_only_what_a_result_calls_an_aside_is_left_out():
    result = ToolResult("[Exit code 1]\nboom", is_error=True).with_asides("[Exit code 1]", "[Hint]")
    assert result.text == "[Exit code 1]\nboom\n[Exit code 1]\n[Hint]"
    lines = calls.finished(ToolCall("1", "file_edit", {}), "a.py", result, 0, 80)
    assert plain(lines) == "✗ Edit a.py\n  [Exit code 1]\n  boom"


def test_a_progress_bar_shows_only_its_last_state():
    assert plain(calls.tail("start\r\n10%\r50%\r90%\r", 5, 40)) == "  start\n  90%"


def test_a_long_panel_follows_the_row_in_progress():
    rows = [Row(f"step {n}", "completed" if n < 20 else "pending") for n in range(40)]
    state = AppState("/w", Mode.AGENT, panels={"todo": Panel("Plan", tuple(rows))})
    shown = plain(panels(state, 60, 40))
    assert "… 19 more\n  ✓ step 19\n  ○ step 20" in shown
    assert shown.endswith("step 26\n  … 13 more")


@pytest.mark.parametrize(("cost", "shown"), [(None, "cost unknown"), (1.234, "$1.23")])
def test_the_status_fits_and_never_shows_an_unknown_cost_as_zero(cost, shown):
    facts = {"model": "some-model", "context_tokens": 50, "context_window": 200}
    state = AppState("/w", Mode.PLAN, usage=Usage(cost=cost), status={"b": "main"}, **facts)
    assert plain(status(state, 50)) == f"\n  plan · some-model · 25% context · {shown}\n  /w · main"
