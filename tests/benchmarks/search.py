"""The time of `glob` and `grep` in a large repository, against ripgrep's for the same search."""

import shutil
import subprocess
import time
from contextlib import aclosing
from pathlib import Path

import trio

from oven import Agent
from oven.host import LocalHost
from oven.invoke import Invocation
from oven.testing import ScriptedProvider, call
from oven.tools import builtin_tools

from .harness import Bench

FILES = 50_000
SUFFIXES = ("py", "ts", "md", "json", "go")
# A call, the options that make ripgrep give the same answer, and the number of results.
# Its --glob would be quicker than a type, but skips the ignore rules for the files that it matches.
SEARCHES = [
    (call("glob", pattern="**/*.py"), ["--files", "--type-add=x:*.py", "-tx"], "10,000 files"),
    (call("glob", pattern="*_123.*"), ["--files", "--type-add=x:*_123.*", "-tx"], "100 files"),
    (call("grep", pattern=r"def rare_\w+"), ["-n", r"def rare_\w+"], "50 matches"),
]


def _plant(root: Path) -> None:
    for number in range(FILES):
        path = root / f"package_{number // 500}/module_{number % 500}.{SUFFIXES[number % 5]}"
        path.parent.mkdir(parents=True, exist_ok=True)
        name = "common" if number % 1_000 else "rare"
        path.write_text("# filler\n" * 100 + f"def {name}_{number}(): ...\n")
    (root / ".gitignore").write_text("node_modules/\n__pycache__/\n*.log\n/dist\n")
    subprocess.run(["git", "init", "--quiet"], cwd=root, check=True)


async def _measure(bench: Bench, root: Path) -> None:
    async with aclosing(LocalHost()) as host:
        agent = Agent(
            provider=ScriptedProvider([]), host=host, workspace=str(root), tools=builtin_tools()
        )
        for search, options, expected in SEARCHES:
            ours, theirs = [], []
            for _ in range(bench.runs * 3):
                start = time.perf_counter()
                result = await Invocation(agent, search).run()
                middle = time.perf_counter()
                argv = ["rg", "--no-config", "--hidden", "--glob=!.git", *options, "."]
                subprocess.run(argv, cwd=root, capture_output=True, check=True)
                ours.append(middle - start)
                theirs.append(time.perf_counter() - middle)
            ratio = min(ours) / min(theirs)
            bench.verdict(
                ratio <= 1.3 and result.summary == expected,
                f"{search.name} {search.arguments['pattern']} finds {result.summary} in "
                f"{min(ours) * 1000:.0f} ms, {ratio:.2f}x ripgrep; the target is at most 1.3x",
            )


def run(bench: Bench) -> None:
    print(f"\nSearch: best of {bench.runs * 3} in {FILES:,} files")
    if not shutil.which("rg"):
        print("  not judged: ripgrep is not installed")
        return
    _plant(root := bench.scratch / "search")
    trio.run(_measure, bench, root)
