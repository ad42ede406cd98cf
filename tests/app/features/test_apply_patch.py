import pytest

from oven.host import LocalHost
from oven.testing import MemoryHost, ScriptedProvider, call
from oven_app import Undo, open_app
from oven_app.features.apply_patch import apply_patch
from oven_app.serve.acp.content import diff_fields
from tests.helpers import disk_full_after, results, write
from tests.kernel.tools.workbench import Workbench


def patch(body):
    return call("apply_patch", input=f"*** Begin Patch\n{body}\n*** End Patch\n")


async def run(*steps, model="openai/gpt-5.5", **options):
    provider = ScriptedProvider([*steps, "done"], model=model)
    async with open_app(provider=provider, **options) as app:
        await app.prompt("go")
    return provider.requests[-1]


@pytest.fixture
async def apply(project):
    """Runs a call with no app around it."""
    host = LocalHost()
    bench = Workbench(host, str(project))
    bench.agent.tools.append(apply_patch)

    async def apply(step):
        return (await bench.together(step))[0]

    yield apply
    await host.aclose()


def tree(folder):
    paths = {str(path.relative_to(folder)): path for path in folder.rglob("*")}
    return {name: (p.stat().st_mode, p.is_file() and p.read_bytes()) for name, p in paths.items()}


EVERYTHING = """\
*** Add File: new/added
+hello
+
*** Delete File: gone
*** Update File: run.sh
*** Move to: bin/run
@@
-echo a
+echo b
*** Update File: kept
@@
-1
+2"""


@pytest.fixture
def files(project):
    write(project / "run.sh", "echo a\n").chmod(0o750)
    write(project / "kept", "1\n")
    (project / "gone").write_bytes(b"\0\xff")
    return project


async def test_a_patch_adds_deletes_moves_and_updates_and_can_be_undone(files):
    before = tree(files)
    provider = ScriptedProvider([patch(EVERYTHING), "done"], model="gpt-5.5")
    async with open_app(provider=provider) as app:
        await app.prompt("go")
        after = tree(files)
        await app.send(Undo())
    assert results(provider.requests[-1])[0].text.split("\n") == [
        "Created new/added (+2 -0).",
        "Deleted gone (+0 -0).",
        "Moved run.sh to bin/run (+1 -1). Now line 1.",
        "Edited kept (+1 -1). Now line 1.",
    ]
    assert after.keys() == {"new", "new/added", "bin", "bin/run", "kept"}
    assert (after["bin/run"], after["new/added"][1]) == ((0o100750, b"echo b\n"), b"hello\n\n")
    assert tree(files) == before
    shown = diff_fields(results(provider.requests[-1])[0].diff, "/w")["content"]
    assert "/w/gone: Deleted" in str(shown) and "/w/bin/run: Moved from run.sh" in str(shown)


async def test_a_patch_works_on_another_host():
    host = MemoryHost({"/w/run.sh": "echo a\n", "/w/kept": "1\n", "/w/gone": ""})
    await run(patch(EVERYTHING), host=host, cwd="/w")
    assert host.files == {
        "/w/bin/run": b"echo b\n",
        "/w/kept": b"2\n",
        "/w/new/added": b"hello\n\n",
    }


async def test_undo_finds_nothing_wrong_after_a_patch_that_was_put_back(files):
    before = tree(files)
    steps = [patch("*** Add File: first\n+1"), patch(EVERYTHING + "\n*** Add File: first/x\n+1")]
    provider = ScriptedProvider([*steps, "done"], model="gpt-5.5")
    async with open_app(provider=provider) as app:
        await app.prompt("go")
        assert "Nothing was changed" in results(provider.requests[-1])[1].text
        await app.send(Undo())
    assert tree(files) == before


async def test_a_full_disk_leaves_no_trace(files, apply):
    before = tree(files)
    with disk_full_after(1_000):
        result = await apply(patch(EVERYTHING + "2" * 2_000))
    assert result.text.endswith("Nothing was changed.") and tree(files) == before


TWINS = "def a():\n    return 1\n\ndef b():\n    return 1\n"


@pytest.mark.parametrize(
    ("before", "hunks", "after"),
    [
        (TWINS, "@@ def b():\n-    return 1\n+    return 2", TWINS[:-2] + "2\n"),
        (TWINS, "@@ def b\n def b():\n-    return 1\n+    return 2", TWINS[:-2] + "2\n"),
        (TWINS, "@@\n def b():\n@@\n-    return 1\n+    return 2", TWINS[:-2] + "2\n"),
        (TWINS, "@@\n-    return 1\n+    return 2\n*** End of File", TWINS[:-2] + "2\n"),
        (TWINS, "@@\n     return 1\n\n-def b():\n+def c():\n", TWINS.replace("b()", "c()")),
        ("A\nf\nx\nB\nf\nx\n", "@@ B\n@@ f\n-x\n+y", "A\nf\nx\nB\nf\ny\n"),
        ("x\nx\n", "@@\n-x\n+x\n+1\n@@\n-x\n+2", "x\n1\n2\n"),
        ("f\nx\nx\n", "@@ f\n x\n+1\n@@ f\n x\n+2", "f\nx\n1\nx\n2\n"),
        ("a\nb\nc\n", "@@\n-a\n+1\n b\n@@\n b\n-c\n+3", "1\nb\n3\n"),
        ("a\nb\n", "@@\n-b\n+2\n@@\n-a\n+1", "1\n2\n"),
        ("a\nb\n  a\n", "@@\n-b\n+2\n@@\n-a\n+1", "1\n2\n  a\n"),
        ("f\nx\ng\ny\nx\n", "@@ g\n-y\n+2\n@@ f\n-x\n+1", "f\n1\ng\n2\nx\n"),
        ("a\nb\n", "@@ -2,1 +2,1 @@\n-b\n+2", "a\n2\n"),
        ("a\nb\n", "@@ a\n+1", "a\n1\nb\n"),
        ("a\nb", "@@\n+c", "a\nb\nc"),
        ("", "@@\n+a", "a\n"),
        ("\ufeffa \r\nb\r\n", " a\n-b\n+c\n+d", "\ufeffa \r\nc\r\nd\r\n"),
        ("\tif a:\n\t\tb\n", "@@\n if a:\n-    b\n+    c", "\tif a:\n\t\tc\n"),
        ("it’s a\n", "@@\n-it's a\n+it's b", "it’s b\n"),
        ("*** End Patch\na\n", "@@\n *** End Patch\n-a\n+b", "*** End Patch\nb\n"),
    ],
)
async def test_a_hunk_finds_its_place(project, apply, before, hunks, after):
    (project / "f").write_bytes(before.encode())
    result = await apply(patch(f"*** Update File: f\n{hunks}"))
    assert (project / "f").read_bytes().decode() == after, result.text


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (call("apply_patch", input="*** Begin Patch\n*** Delete File: kept"), "cut short"),
        (call("apply_patch", input="--- a/kept\n+++ b/kept"), "must start with"),
        (patch(""), "changes nothing"),
        (patch("*** Add File: x\nhello"), "must start with +"),
        (patch("*** Add File: kept\n+x"), "have not read it"),
        (patch("*** Update File: kept\n*** Move to: run.sh"), "The file exists"),
        (patch("*** Update File: missing\n*** Move to: x"), "does not exist"),
        (patch("*** Delete File: kept\n*** Update File: kept\n-1"), "earlier part"),
        (patch("*** Delete File: link"), "symbolic link"),
        (patch("*** Delete File: ."), "folder"),
        (patch("*** Delete File: gone\n*** Update File: run.sh\n-echo aa"), "1\techo a"),
    ],
)
async def test_a_bad_patch_says_why_and_changes_nothing(files, apply, step, words):
    (files / "link").symlink_to("kept")
    before = tree(files)
    result = await apply(step)
    assert result.is_error and words in result.text and tree(files) == before


async def test_files_can_swap_names_and_a_moved_file_that_goes_is_reported(files, apply):
    moves = [("kept", "t"), ("run.sh", "kept"), ("t", "run.sh"), ("gone", "u")]
    body = "".join(f"*** Update File: {a}\n*** Move to: {b}\n" for a, b in moves)
    result = await apply(patch(body + "*** Delete File: u"))
    assert {name: data for name, (_, data) in tree(files).items()} == {
        "kept": b"echo a\n",
        "run.sh": b"1\n",
    }
    assert "Deleted gone" in result.text


@pytest.mark.parametrize(
    "rule",
    [
        "apply_patch",
        "apply_patch(kept)",
        "file_write",
        "file_edit(gone)",
        "file_write(bin/**)",
        "file_read(run.sh)",
    ],
)
async def test_rules_cover_each_kind_of_change(files, rule):
    before = tree(files)
    [result] = results(await run(patch(EVERYTHING), deny=[rule]))
    assert result.text.startswith("Denied") and tree(files) == before


def without_writing(api):
    api.hide_tools(lambda _, tool: tool.name == "file_write")


@pytest.mark.parametrize(
    ("options", "offered"),
    [
        ({}, {"apply_patch"}),
        ({"model": "anthropic/claude-opus-5-6"}, {"file_edit", "file_write"}),
        ({"model": "gpt-35-turbo"}, {"file_edit", "file_write"}),
        ({"disabled": ["apply_patch"]}, {"file_edit", "file_write"}),
        ({"extensions": [without_writing]}, {"file_edit"}),
        ({"mode": "ask"}, set()),
    ],
)
async def test_who_is_offered_it(project, options, offered):
    request = await run(patch("*** Add File: x\n+x"), **options)
    names = {tool.name for tool in request.tools}
    assert names & {"apply_patch", "file_edit", "file_write"} == offered
    assert (project / "x").exists() == ("apply_patch" in offered)
