import sys

import pytest

from oven.testing import MemoryHost, call
from oven_app.features.diagnostics.changes import Edit
from oven_app.features.diagnostics.syntax import new_syntax_errors
from tests.app.features.diagnostics.support import driving, edit, make, put

FINE = [
    ("a.py", "type Pair[T] = tuple[T, T]\ndef first[T](pair: Pair[T]) -> T: ..."),
    ("a.py", "class Box[\n    T = int,\n]: ..."),
    ("a.py", 'x = f"{names["a"]} {"\\n".join(y)}"\ny = t"{x}"'),
    ("a.py", 'x = f"{\n  1\n}"'),
    ("a.py", "try: pass\nexcept A, B: pass"),
    ("a.py", "lazy import json\nflat = [*each for each in lists]"),
    ("a.py", "await main()\nx = '\\d' is 1"),
    ("a.py", "import {{ cookiecutter.name }}"),
    ("a.py", "# coding: latin-1\nx = 1"),
    ("a.json", '{"url": "http://x", // why\n /* and */ "b": [1,],}'),
    ("tsconfig.app.json", '{"a": 1,}'),
    (".vscode/settings.json", '{"a": 1,}'),
    ("a.json", '{"a": {"b": 1}}\n{"a": 2}\n'),
    ("a.json", '{"port": ${PORT}, "a": {{ a | tojson }}}'),
    ("a.json", " \n"),
    ("a.json", "[" * 100_000),
    ("a.json", f"[{'1' * 5_000}, NaN]"),
    ("a.toml", "a = {\n  b = 1,\n}"),
    ("a.toml", "{% if x %}\na = 1\n{% endif %}"),
    ("a.yaml", "a: !Ref b\n---\nc: *elsewhere\nd:\t1"),
    ("a.yaml", "{{- if .Values.on }}\na: 1\n{{- end }}"),
    ("a.yml", "<% if x %>\na: <%= y ? 1 : 2 %>\n<% end %>"),
]
BROKEN = [
    ("a.py", "x = 1\ndef f(:\n  pass", 2),
    ("a.py", "if x:\nprint(f'{x}')", 2),
    ("a.py", "x = 1\nreturn x", 2),
    ("a.py", "type A = int\nx = 1\ny = = 2", 3),
    ("A.PY", "x = '{{ y }}'\nprint 'x'", 2),
    ("a.json", '{\n"a": 1\n"b": 2}', 3),
    ("a.json", '{"a": [1,]}', 1),
    ("a.json", '{\n"a": 1\n}\n}', 4),
    ("a.json", '{\n"a": 1\n}\n{"b": 2}', 4),
    ("a.json", '/* one\ntwo */\n{"a" 1}', 3),
    ("package.json", '{\n// no\n"a": 1}', 2),
    ("a.toml", "a = 1\na = 2\n", 2),
    ("a.yml", "a: ${{ b }}\nc: '{{ d }}'\n e: 1", 3),
]
SAVED = [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")]


def lines_of(name, data, python=None):
    return [each.line for each in new_syntax_errors(Edit(f"/w/{name}", None, data), python)]


@pytest.mark.parametrize(("name", "text"), FINE, ids=range(len(FINE)))
def test_no_false_alarms(name, text, recwarn):
    assert lines_of(name, text.encode()) == lines_of(name, text.encode("utf-16")) == []
    assert not recwarn


@pytest.mark.parametrize("save", SAVED)
@pytest.mark.parametrize(("name", "text", "line"), BROKEN)
def test_errors_are_found_at_their_line(name, text, line, save):
    assert lines_of(name, save(text)) == [line]


def test_a_project_on_an_old_python_gets_no_benefit_of_the_doubt():
    assert lines_of("a.py", b"x = t'{y!}'", sys.version_info[:2]) == [1]


async def test_only_the_end_of_a_step_is_checked_and_its_last_change_tells(project):
    make(project, {"a.py": "x = [1]\n", "b.json": "{}"})
    async with driving() as oven:
        opened, closed = edit("a.py", "[1]", "[(1]"), edit("a.py", "1]", "1)]")
        assert "errors" not in await oven.step(opened, closed)
        await oven.step(put("c.toml", "a ="), "echo { > b.json", call("file_read", path="a.py"))
        first, second, third = oven.results
        assert "errors" not in first + third
        assert "New syntax errors:\nc.toml:1: Invalid value\nb.json:2: " in second
        assert "errors" not in await oven.step("true")


async def test_a_call_with_parts_is_checked_once(project):
    make(project, {"a.py": "x = 1\n", "b.py": "x = 1\n"})
    edits = [{"path": name, "old_string": "1", "new_string": "("} for name in ("a.py", "b.py")]
    async with driving() as oven:
        told = await oven.step(call("file_edit", edits=edits))
    assert told.count("New syntax errors") == 1 and "a.py:1, b.py:1: " in told


async def test_an_error_that_only_moved_is_not_new(project):
    make(project, {"a.py": "x = 1\ny = = 2\n"})
    async with driving() as oven:
        assert "errors" not in await oven.step(edit("a.py", "x = 1", "\n\nx = 1"))
        assert "a.py:4" in await oven.step(edit("a.py", "= 2", "(2"))


async def test_a_denied_last_call_loses_nothing(project):
    async with driving(deny=["bash"]) as oven:
        await oven.step(put("a.py", "("), "true")
    assert oven.results[-1].startswith("<note>New syntax errors:\na.py:1")


async def test_many_errors_are_capped_and_what_is_left_out_is_named(project):
    async with driving() as oven:
        told = await oven.step('for n in $(seq 10 69); do echo "nonlocal x$n" > $n.py; done')
        assert "10.py:1, 11.py:1, 12.py:1, 13.py:1 and 46 more" in told
        assert "Not checked, as too large or too many: 60.py, 61.py, 62.py and 7 more" in told
        told = await oven.step('for n in $(seq 12); do echo "f(a$n=1, a$n=1)" > $n.py; done')
        assert told.count("repeated") == 10 and told.endswith("and 2 more errors]")


async def test_files_that_the_model_may_not_read_are_not_described(project):
    async with driving(deny=["file_read(private.py)"]) as oven:
        told = await oven.step("for f in priv other; do echo '(' > ${f/priv/private}.py; done")
    assert "other.py:1" in told and "private.py" not in told


@pytest.mark.parametrize("elsewhere", [False, True])
async def test_file_tools_are_checked_without_undo(project, elsewhere):
    options = {"host": MemoryHost({f"{project}/": ""})} if elsewhere else {"disabled": ["undo"]}
    async with driving(cwd=project, **options) as oven:
        assert "a.py:1" in await oven.step(put("a.py", "("))
