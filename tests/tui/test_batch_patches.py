"""A task's work is in its patch, or the task fails and its worktree is kept."""

import json
import re
from pathlib import Path

import pytest

from tests.helpers import IDENTITY, git, run_oven, write
from tests.servers import Call, ModelServer, Say
from tests.tui.batch_support import by_id, checkouts, command_of, commit_files, obey, write_tasks

pytestmark = pytest.mark.usefixtures("project")

COMMIT = f"git {IDENTITY} commit -qm Work"
FROM_FILES = ("-c", "protocol.file.allow=always")
FILL = f"git {' '.join(FROM_FILES)} submodule -q update --init"


def run_batch(tasks, *words):
    def script(request):
        if command_of(request) == "write" and not request.tool_results:
            return Say(calls=[Call("file_write", {"path": "out/by tool", "content": "x"})])
        return obey(request)

    with ModelServer(script) as server:
        run = run_oven("batch", tasks, "--mode", "auto", *words, env=server.env())
    assert run.stdout, run.stderr
    return by_id(run.stdout), server.requests


def files_in(result):
    return re.findall(r"(?m)^diff --git a/.* b/(.*)", result["patch"])


def outcomes(results):
    return {name: (each["status"], files_in(each)) for name, each in results.items()}


def test_work_that_git_would_pass_over_is_in_the_patch(project, tmp_path, home):
    commit_files(project, {"a": "1\n", "d/b": "2\n", ".gitignore": "out/\n*.env\n*.pyc\n"})
    tasks = write_tasks(
        tmp_path,
        tool="write",
        redirected="cd d; echo x > my.env",
        forced="touch my.env; git add -f my.env",
        nested=f"git init -q in; cd in; touch f; git add f; {COMMIT}; cd ..; git add in; {COMMIT}",
        hidden="git update-index --assume-unchanged a; echo 3 > a",
        sparse="git sparse-checkout set e; echo 3 > a",
        swapped="rm -r a d; mkdir a; touch a/x d",
        drafted=f"echo 3 > a; git {IDENTITY} stash; git stash apply",
        namesake="mkdir -p out/node_modules; touch out/node_modules/i.js; echo x > i.js",
        cached="mkdir -p e/__pycache__ out; touch e/__pycache__/a.pyc out/CACHEDIR.TAG",
    )
    results, _ = run_batch(tasks)
    assert {name: files_in(each) for name, each in results.items()} == {
        "tool": ["out/by tool"],
        "redirected": ["d/my.env"],
        "forced": ["my.env"],
        "nested": ["in/f"],
        "hidden": ["a"],
        "sparse": ["a"],
        "swapped": ["a", "a/x", "d", "d/b"],
        "drafted": ["a"],
        "namesake": ["i.js"],
        "cached": [],
    }
    assert {(each["status"], each["kept"]) for each in results.values()} == {("completed", None)}
    assert checkouts(home) == []


def test_work_that_no_patch_can_hold_is_kept(project, tmp_path):
    commit_files(project, {"a": "1\n", ".gitignore": "out/\n*.log\n"})
    tasks = write_tasks(
        tmp_path,
        large="truncate -s 300M dump; touch small",
        log="truncate -s 300M run.log; touch small",
        built="mkdir out; cp a out/a",
        stashed=f"echo 2 > a; git {IDENTITY} stash",
        branched=f"git switch -c mine; touch b; git add b; {COMMIT}; git checkout HEAD~",
    )
    results, _ = run_batch(tasks)
    assert outcomes(results) == {
        "large": ("failed", ["small"]),
        "log": ("completed", ["small"]),
        **dict.fromkeys(["built", "stashed", "branched"], ("failed", [])),
    }
    kept = {name: Path(each["kept"]) for name, each in results.items()}
    assert (kept["large"] / "dump").stat().st_size == (kept["log"] / "run.log").stat().st_size > 0
    assert "dump" in results["large"]["error"] and "run.log" in results["log"]["warnings"][-1]
    assert (kept["built"] / "out/a").read_text() == "1\n"
    git("-C", kept["stashed"], "stash", "pop")
    assert (kept["stashed"] / "a").read_text() == "2\n"


def test_work_in_a_submodule_fails_the_task_but_using_one_does_not(project, tmp_path):
    commit_files(project, {"a": "1\n"})
    git("clone", project, tmp_path / "library")
    git(*FROM_FILES, "submodule", "add", tmp_path / "library", "lib")
    git("commit", "-m", "Add the library")
    git("-C", tmp_path / "library", "commit", "--allow-empty", "-m", "Newer")
    tasks = write_tasks(
        tmp_path,
        unfilled="echo 2 > lib/a; touch b",
        edited=f"{FILL}; echo 2 > lib/a",
        committed=f"{FILL}; cd lib; echo 2 > a; git add a; {COMMIT}; cd ..; git add lib",
        used=f"{FILL}; cp lib/a b",
        updated=f"{FILL} --remote; git add lib",
        removed="git rm lib",
    )
    results, _ = run_batch(tasks)
    assert outcomes(results) == {
        "unfilled": ("failed", ["b"]),
        "edited": ("failed", []),
        "committed": ("failed", ["lib"]),
        "used": ("completed", ["b"]),
        "updated": ("completed", ["lib"]),
        "removed": ("completed", [".gitmodules", "lib"]),
    }
    for name in ("unfilled", "edited", "committed"):
        assert "submodule: lib" in results[name]["error"]
        assert Path(results[name]["kept"], "lib/a").read_text() == "2\n"


def test_a_file_in_git_lfs_is_in_the_patch_with_its_content(project, tmp_path, home):
    commit_files(project, {".gitattributes": "*.bin filter=lfs\n"})
    write(home / ".gitconfig", '[filter "lfs"]\nclean = echo a pointer\nrequired = true\n')
    results, _ = run_batch(write_tasks(tmp_path, one="echo content > a.bin"))
    assert "+content\n" in results["one"]["patch"]


def three_versions(project, tmp_path, command):
    for version in ("first", "second", "third"):
        commit_files(project, {"a": f"{version}\n"})
        git("tag", "-a", version, "-m", version)
    lines = ({"id": base, "base": base, "prompt": f"<<{command}>>"} for base in ("HEAD", "second"))
    return write(tmp_path / "tasks.jsonl", "\n".join(map(json.dumps, lines)))


def test_a_task_sees_the_past_of_its_base_and_nothing_later(project, tmp_path):
    command = "git describe; git log --all -p; git cat-file --batch-all-objects --batch | grep -a ."
    results, _ = run_batch(three_versions(project, tmp_path, command))
    seen = results["second"]["text"]
    assert seen.startswith("second\n") and "+first" in seen and "third" not in seen


@pytest.mark.parametrize("partly", ["--filter=blob:none", "--filter=tree:0", "--depth=2"])
def test_a_partial_clone_works_or_fails_before_the_model_is_asked(project, tmp_path, partly):
    tasks = three_versions(project, tmp_path, "echo new | tee -a a")
    git("config", "uploadpack.allowFilter", "true")
    git("clone", partly, project.as_uri(), tmp_path / "partial")
    results, requests = run_batch(tasks, "-C", tmp_path / "partial")
    assert " third\n+new\n" in results["HEAD"]["patch"]
    if "depth" in partly:
        assert " second\n+new\n" in results["second"]["patch"]
    else:
        assert "partial clone" in results["second"]["error"] and len(requests) == 2
