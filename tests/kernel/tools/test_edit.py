import codecs
import subprocess

import pytest
import trio
from hypothesis import given, settings
from hypothesis import strategies as st

from oven import Answer, Mode
from oven.testing import MemoryHost, call
from oven.tools.diffs import unified
from tests.kernel.tools.workbench import Workbench


async def edit(data, old, new, **options):
    host = MemoryHost({"/w/f": data})
    bench = Workbench(host, "/w")
    result = await bench.run("file_edit", path="f", old_string=old, new_string=new, **options)
    return host.files["/w/f"], result


ENCODINGS = [
    ("utf-8", b"", "é語😀\u2028\f"),
    ("utf-8", codecs.BOM_UTF8, "é語"),
    ("utf-16-le", codecs.BOM_UTF16_LE, "é語😀ਊ"),
    ("utf-16-be", codecs.BOM_UTF16_BE, "é語😀"),
    ("utf-32-le", codecs.BOM_UTF32_LE, "é😀"),
    ("latin-1", b"", "éÿ\x85"),
    ("gbk", b"", "語中文"),
    ("shift_jis", b"", "表ソ"),
]


@settings(max_examples=150)
@given(st.data())
def test_an_edit_changes_only_its_span_in_any_encoding_and_line_ending(data):
    codec, mark, letters = data.draw(st.sampled_from(ENCODINGS))
    endings = data.draw(st.sampled_from([["\n"], ["\r\n"], ["\r"], ["\n", "\r\n"]]))
    ending = st.sampled_from(endings)
    lines = st.lists(st.tuples(st.text("ab \t" + letters, max_size=6), ending).map("".join))
    before, after = "".join(data.draw(lines)), "".join(data.draw(lines))
    after += data.draw(st.sampled_from(["", "no final newline"]))
    first, second, third = (data.draw(ending) for _ in range(3))

    def file(middle):
        return mark + f"{before}ONE{first}{middle}THREE{third}{after}".encode(codec)

    edited, result = trio.run(edit, file(f"TWO{second}"), "ONE\nTWO\nTHREE", "ONE\n2\n2b\nTHREE")
    assert edited == file(f"2{second}2b{second}"), result.text


@pytest.mark.parametrize(
    ("data", "old", "new", "expected"),
    [
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\nb\r\nc\n", "b", "b1\nb2", b"a\nb1\r\nb2\r\nc\n"),
        (b"a\r\nb\r\n", "\nb", "\nc", b"a\r\nc\r\n"),
        (b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n"),
        (b"a\nb\n", "a\n", "", b"b\n"),
        (b"a = 1\n", "1", r"\1 \g<0>", b"a = \\1 \\g<0>\n"),
        (b"caf\xe9 = 1\n", r"caf\xe9 = 1", r"caf\xe9 = 2", b"caf\xe9 = 2\n"),
        # The model's whitespace is not the file's.
        (
            b"def f():\n\tif a:  \n\t\tb()\n",
            "    if a:\n        b()",
            "    if a:\n        if c:\n            b()\n    d()",
            b"def f():\n\tif a:  \n\t\tif c:\n\t\t\tb()\n\td()\n",
        ),
        (
            b"class A:\r\n    def f():\r\n        b()\r\n",
            "def f():\n    b()\n",
            "def f():\n    c()\n\n    d()\n",
            b"class A:\r\n    def f():\r\n        c()\r\n\r\n        d()\r\n",
        ),
        (b"x:\n\ta\n", "    a", "    if b:\n        a", b"x:\n\tif b:\n\t\ta\n"),
    ],
)
async def test_new_text_takes_after_its_neighbours(data, old, new, expected):
    assert (await edit(data, old, new))[0] == expected


@pytest.mark.parametrize(
    ("data", "old", "new", "advice"),
    [
        (b"a\n", " \n", "b", "blank"),
        (b"a\n", "a", "a", "the same"),
        (b"a\nb\na\n", "a", "c", "2 places (lines 1, 3)"),
        (b"x\nx\nx\n", "x\nx", "y", "2 places"),
        (b"\ta()\n\t\ta()\n", "    a()", "b()", "whitespace differs"),
        (b"if a:\nb()\n", "if a:\n    b()", "c", "2\tb()"),
        (b"one\ntotal = price * 2\n", "total = price * 3", "c", "2\ttotal = price * 2"),
        (b"caf\xe9\nb\n", "b", "é", "not UTF-8"),
        ("表".encode("shift_jis"), "\\", "/", "inside a character"),
        (b"a\n", "a", "\ud83d", "surrogate"),
    ],
)
async def test_a_doubtful_edit_is_refused_with_advice(data, old, new, advice):
    edited, result = await edit(data, old, new)
    assert (edited, result.is_error) == (data, True)
    assert advice in result.text


async def test_replace_all_reports_the_count_and_a_diff():
    edited, result = await edit(b"a\nb\na\n", "a", "c", replace_all=True)
    assert edited == b"c\nb\nc\n"
    assert result.text == "Edited f (+2 -2). Replaced 2 places. Now lines 1, 3."
    assert result.summary == "+2 -2"
    assert result.diff == "--- a/f\n+++ b/f\n@@ -1,3 +1,3 @@\n-a\n+c\n b\n-a\n+c\n"


async def test_parallel_edits_of_one_file_all_apply_in_order(bench, project):
    (project / "f").write_text("0")
    edits = [
        call("file_edit", path="f", old_string=f"{n}", new_string=f"{n + 1}") for n in range(6)
    ]
    await bench.together(*edits)
    assert (project / "f").read_text() == "6"


async def test_an_approval_shows_the_diff_before_anything_is_written(bench, home):
    (home / "f").write_text("a\n")
    seen = []

    async def refuse(approval):
        seen.append(approval.diff)
        return Answer(allow=False)

    bench.agent.gate.mode, bench.agent.ask = Mode.AGENT, refuse
    await bench.error("file_edit", path="~/f", old_string="a", new_string="b")
    assert seen[0].endswith("-a\n+b\n")
    assert (home / "f").read_text() == "a\n"


@settings(max_examples=25)
@given(random=st.randoms(use_true_random=True), variety=st.sampled_from([3, 300, 10**6]))
def test_git_can_apply_any_diff(project, random, variety):
    old = [str(random.randrange(variety)) for _ in range(random.choice([3, 400]))]
    new = old.copy()
    for _ in range(random.randint(1, 6)):
        start = random.randrange(len(new) + 1)
        new[start : start + random.randrange(4)] = random.sample([*old, "new"], random.randrange(4))
    before, after = "\n".join(old) + "\n", "\n".join([*new, "end"])
    (project / "f").write_text(before)
    subprocess.run(["git", "apply"], input=unified("f", before, after).text, text=True, check=True)
    assert (project / "f").read_text() == after


def test_scattered_changes_in_a_big_file_are_counted_exactly_and_shown_in_part():
    before = "".join(f"line {n}\n}}\n" for n in range(20_000))
    diff = unified("f", before, before.replace("7\n", "seven\n"))
    assert (diff.added, diff.removed) == (2_000, 2_000)
    assert len(unified("f", "", before).text) < 201_000
