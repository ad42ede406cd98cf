"""Everyday work in a clone of `--repository`, such as Linux's, through every front end."""

import re
import shutil
import sys
import tempfile
from pathlib import Path

from oven.testing import call
from tests.helpers import git, write
from tests.servers import Call, Say

from ._feature_scenes import earlier_turn
from ._front_ends import FRONT_ENDS, served, subcommand
from ._scenes import END, Scene
from .harness import Bench, Failed

EDITED_FILES = 100
REWRITTEN_FILES = 4_000


def answer(scene: Scene, files: list[str]) -> None:
    scene.prompt = f"Why does {files[0]} leak memory?"


def search_and_read(scene: Scene, files: list[str]) -> None:
    scene.steps(
        Call("grep", {"pattern": Path(files[0]).stem, "context": 2}),
        Call("glob", {"pattern": f"**/{Path(files[0]).name}"}),
        Call("file_read", {"path": files[0]}),
    )


def edit_and_check(scene: Scene, files: list[str]) -> None:
    """With a baseline run, `check`, `finish` and the receipt."""
    scene.configure('check = "true"')
    scene.steps(
        Call("file_edit", _edit(scene, files[0])),
        Call("bash", {"command": f"! grep -q CHANGED {files[0]} && seq 819", "baseline": True}),
    )
    scene.replies[-1] = Say(calls=[Call("finish", {"answer": END})])
    scene.evidence = "819"


def edit_many_and_commit(scene: Scene, files: list[str]) -> None:
    scene.steps(
        Call("file_edit", {"edits": [_edit(scene, name) for name in files]}),
        Call("bash", {"command": "git commit -am Change"}),
    )
    scene.evidence = f"{len(files)} files changed"


def undo_that(scene: Scene, files: list[str]) -> None:
    edits = call("file_edit", edits=[_edit(scene, name) for name in files])
    earlier_turn(scene, edits, call("bash", command="git commit -qam Change"))
    scene.command("/undo", "Took git back")


def rewrite_by_a_command(scene: Scene, files: list[str]) -> None:
    listed = f"git ls-files -z '*{Path(files[0]).suffix}' | head -zn {REWRITTEN_FILES}"
    scene.steps(Call("bash", {"command": f"{listed} | xargs -0 sed -i '1i //' && seq 819"}))
    scene.evidence = "819"


def worktree(scene: Scene, files: list[str]) -> None:
    scene.command(f"/worktree {scene.home.name}", "The worktree")
    scene.cleanup.callback(shutil.rmtree, f"{scene.workspace}.worktrees", ignore_errors=True)


def batch_of_one_task(scene: Scene, files: list[str]) -> None:
    scene.steps(Call("file_edit", _edit(scene, files[0])))
    tasks = write(scene.home / "tasks.jsonl", '"Change it."')
    scene.prompt, scene.end = f"batch {tasks}", "CHANGED"


def _edit(scene: Scene, name: str) -> dict[str, str]:
    text = (scene.workspace / name).read_text(errors="replace")
    lines = (line for line in text.splitlines() if line.strip() and line.isascii())
    line = next(line for line in lines if text.count(line) == 1)
    return {"path": name, "old_string": line, "new_string": f"{line} CHANGED"}


def run(bench: Bench) -> None:
    oven = next((each for each in bench.contenders() if each.name == "oven"), None)
    if sys.platform != "linux" or not oven or not bench.repository:
        return
    clone = bench.scratch / "clone"
    git("clone", "--quiet", "--no-hardlinks", bench.repository.resolve(), clone, cwd=bench.scratch)
    git("grep", "--count", "a", cwd=clone)  # or the first front end pays for reading new files
    start = git("rev-parse", "HEAD", cwd=clone).strip()
    tracked = git("ls-files", cwd=clone).splitlines()
    code = [name for name in tracked if re.search(r"\.(c|cc|go|java|rs)$", name)]
    code = [name for name in code if not (clone / name).is_symlink()]
    files = code[:: max(len(code) // EDITED_FILES, 1)][:EDITED_FILES]
    print(f"\nIn {len(tracked):,} files: processor seconds of one run, with the start")
    print(f"  {'':24}{''.join(f'{way.__name__:>12}' for way in FRONT_ENDS)}".replace("_", " "))
    edits = edit_and_check, edit_many_and_commit, undo_that, rewrite_by_a_command
    for make in (answer, search_and_read, *edits, worktree, batch_of_one_task):
        row = ""
        for way in [subcommand] if make is batch_of_one_task else FRONT_ENDS:
            if not re.search(bench.cases, case := f"{make.__name__} {way.__name__}"):
                row += " " * 12
                continue
            git("reset", "--quiet", "--hard", start, cwd=clone)
            with tempfile.TemporaryDirectory(dir=bench.scratch) as home:
                scene = Scene(Path(home), clone)
                scene.confine()
                make(scene, files)
                try:
                    with scene.cleanup:
                        row += f"{served(way, oven, scene):12.2f}"
                except Failed as failure:
                    row += f"{'failed':>12}"
                    bench.verdict(False, f"{case} failed: {failure}")
        print(f"  {make.__name__.replace('_', ' '):24}{row}", flush=True)
