import os
import shutil
import subprocess

import pytest

from oven import Hooks
from oven.testing import MemoryHost
from oven.tools.globs import compile_glob
from oven.tools.search import withholding
from tests.helpers import make_repository, write
from tests.kernel.tools.workbench import Workbench

FILES = {
    ".gitignore": "build/\n*.gen.py\n",
    ".config/tool.py": "needle\n",
    "-flag.txt": "--files\n",
    "empty.txt": "",
    "src/a.py": "one\nneedle 12\r\n",
    "src/deep/b é.py": "Needle\n",
    "src/c.gen.py": "needle\n",
    "build/out.py": "needle\n",
}


def offer_only(program, home, monkeypatch):
    if not (found := shutil.which(program)):
        pytest.skip(f"{program} is not installed")
    (home / program).symlink_to(found)
    monkeypatch.setenv("PATH", str(home))


@pytest.fixture(params=["rg", "git", "rg in a repository", "git in a repository"])
def tree(request, project, home, monkeypatch):
    for name, text in FILES.items():
        write(project / name, text)
    if "repository" in request.param:
        write(project / "deleted.py", "needle\n")
        subprocess.run("git init -q && git add deleted.py src/a.py", shell=True, check=True)
        (project / "deleted.py").unlink()
        write(project / ".git/hook.py", "needle\n")
    offer_only(request.param.split()[0], home, monkeypatch)
    return project


async def test_glob_lists_dotfiles_but_not_what_is_ignored(bench, tree):
    async def listed(pattern, **options):
        return (await bench.text("glob", pattern=pattern, **options)).split("\n")

    assert await listed("*.py") == [".config/tool.py", "src/a.py", "src/deep/b é.py"]
    assert await listed("**/*") == sorted(FILES.keys() - {"src/c.gen.py", "build/out.py"})
    assert await listed("src/*.{py,js}") == ["src/a.py"]
    assert await listed(f"{tree}/src/*.py") == ["src/a.py"]
    assert await listed("deep/*", path="src") == ["src/deep/b é.py"]
    assert await listed("*.py", path="build") == ["build/out.py"]
    assert await listed("--help") == ["No files found."]


async def test_grep_gives_path_line_and_text(bench, tree):
    async def found(pattern, **options):
        return (await bench.text("grep", pattern=pattern, **options)).split("\n")

    assert await found("needle") == [".config/tool.py:1:needle", "src/a.py:2:needle 12"]
    assert await found(r"e \d+", glob="*.py") == ["src/a.py:2:needle 12"]
    assert await found("(?i)needle", glob="src/deep/**") == ["src/deep/b é.py:1:Needle"]
    assert await found("--files", path="-flag.txt") == ["-flag.txt:1:--files"]
    assert await found("needle", path="build/out.py") == ["build/out.py:1:needle"]
    assert await found("needle", glob="*.rs") == ["No matches found."]
    assert "search failed" in await bench.error("grep", pattern="(")
    assert "does not exist" in await bench.error("grep", pattern="a", path="nowhere")


async def test_grep_copes_with_awkward_files(bench, tree):
    write(tree / "long", "odd" + "x" * 3_000_000 + "\nodd again\n")
    (tree / "binary").write_bytes(b"\0odd")
    write(tree / "new\nline", "odd\n")
    (tree / "latin").write_bytes(b"odd caf\xe9\n")
    os.mkfifo(tree / "fifo")
    assert await bench.text("grep", pattern="odd") == (
        f"latin:1:odd caf\\xe9\nlong:1:odd{'x' * 297}…\nlong:2:odd again\nnew\nline:1:odd"
    )
    assert "pipe" in await bench.error("grep", pattern="odd", path="fifo")
    assert await bench.text("grep", pattern="odd", path="binary") == r"binary:1:\x00odd"


async def test_withheld_files_leave_no_trace(bench, tree):
    def withhold(name):
        return lambda context, run: run(withholding(context, lambda p: p == f"{tree}/{name}"))

    bench.agent.hooks = Hooks(wrap_call=[withhold("src/a.py"), withhold(".config/tool.py")])
    assert await bench.text("glob", pattern="*.py") == "src/deep/b é.py"
    assert await bench.text("grep", pattern="eedle") == "src/deep/b é.py:1:Needle"
    assert await bench.text("grep", pattern="needle 12") == "No matches found."
    write(tree / "many", "needle\n" * 150)
    assert "[100 of 150 matches shown." in await bench.text("grep", pattern="needle")


async def test_a_flood_of_matches_is_cut_and_that_is_said(bench, project):
    write(project / "some", "match\n" * 150)
    assert "[100 of 150 matches shown." in await bench.text("grep", pattern="match")
    write(project / "many", "match\n" * 500_000)
    assert "[100 of at least " in await bench.text("grep", pattern="match")


@pytest.mark.parametrize("program", ["rg", "git"])
async def test_ignoring_everything_but_some_files(bench, project, home, monkeypatch, program):
    subprocess.run(["git", "init", "-q"], check=True)
    for name, text in {".gitignore": "*\n!kept\n", "kept": "", "dropped": ""}.items():
        write(project / name, text)
    offer_only(program, home, monkeypatch)
    assert await bench.text("glob", pattern="*") == "kept"


async def test_a_missing_searcher_is_named(bench, home, monkeypatch):
    monkeypatch.setenv("PATH", str(home))
    assert "needs ripgrep or git" in await bench.error("glob", pattern="*")


async def test_the_memory_host_can_be_searched():
    bench = Workbench(MemoryHost({"/w/a.py": "x\ny", "/w/b/c.txt": "y", "/other": "y"}), "/w")
    assert await bench.text("glob", pattern="*.txt") == "b/c.txt"
    assert await bench.text("grep", pattern="y") == "a.py:2:y\nb/c.txt:1:y"


@pytest.mark.parametrize(
    ("pattern", "fits", "does_not"),
    [
        ("*.py", "a/b.py", "a.pyc"),
        ("./*.py", "b.py", "a/b.py"),
        ("a/**/b", "a/b", "a/xb"),
        ("a/", "a/b/c", "ab"),
        ("{a/b,c/{d,e}}.?", "c/e.x", "c/f.x"),
        ("[!a-c]x", "dx", "bx"),
        (r"app/\[id\].ts", "app/[id].ts", "app/i.ts"),
        ("!*.md", "a.py", "docs/a.md"),
    ],
)
def test_glob_patterns(pattern, fits, does_not):
    assert compile_glob(pattern).match(fits)
    assert not compile_glob(pattern).match(does_not)


@pytest.mark.parametrize("program", ["rg", "git"])
async def test_glob_looks_into_submodules_and_nested_repositories(
    bench, project, home, monkeypatch, program
):
    for name in ("module/deeper", "module", "."):
        write(project / name / "a.py", "")
        write(project / name / ".gitignore", "built.py\n")
        make_repository(project / name)  # which records the one before as a submodule
    write(project / "module/built.py", "")
    make_repository(write(project / "clone/a.py", "").parent)
    offer_only(program, home, monkeypatch)

    listed = (await bench.text("glob", pattern="!.gitignore")).split()
    assert listed == ["a.py", "clone/a.py", "module/a.py", "module/deeper/a.py"]
