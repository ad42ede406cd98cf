"""Ten times the input must cost at most about ten times as much, through every front end.

Each case runs on the least input, a small one and ten times that. The least one's processor time
is taken from the other two, so that start-up cannot hide what grows. A difference that noise could
explain is rounded up, so the ratio of a very cheap case is lower than the true one.
"""

import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import trio

from oven.host import LocalHost
from oven.testing import ScriptedProvider
from oven_app import Prompt, open_app

from . import _feature_scenes as features
from . import _scenes as scenes
from ._front_ends import FRONT_ENDS, acp, rpc_at_once, served
from ._scenes import END, Scene, Unavailable
from .harness import Bench, Contender, Failed

MAX_RATIO = 15  # ten, and what noise and colder caches add to it
NOISE_SECONDS = 0.1  # a smaller difference between two runs counts as this much

Make = Callable[[Scene, int], None]
Timed = Callable[[Scene, int], float]

# What makes each input, and its small size.
SMALL: dict[Make, int] = {
    scenes.reply_lines: 1_000,
    scenes.pasted_kb: 500,
    scenes.reads_in_a_reply: 100,
    scenes.writes_in_a_reply: 50,
    scenes.memories_and_skills: 50,
    scenes.session_mb: 5,
    scenes.files_in_an_edit: 50,
    scenes.files_in_a_patch: 50,
    scenes.files_in_a_commit: 200,
    scenes.definitions: 3_000,
    features.files_to_look_at: 60,
    features.checked_edits: 5,
    features.old_failures: 200,
    features.files_with_ty: 100,
    features.files_with_pyright: 100,
    features.files_with_tsserver: 100,
    features.files_with_gopls: 100,
    features.hunks_in_a_file: 50,
    features.edits_in_a_file: 50,
    features.lines_to_correct: 500,
    features.lines_in_a_text_call: 500,
    features.folder_entries: 2_000,
    features.files_to_grep: 100,
    features.pdf_pages: 200,
    features.notebook_cells: 200,
    features.megapixels: 3,
    features.lines_from_a_job: 5_000,
    features.lines_with_tokens: 5_000,
    features.web_searches: 10,
    features.proxied_requests: 100,
    features.proxied_mb: 100,
    features.tunnelled_mb: 100,
    features.files_to_undo: 50,
    features.files_to_redo: 50,
    features.files_in_a_worktree: 50,
    features.files_in_an_added_folder: 200,
    features.export: 5,
    features.rewind: 5,
    features.show: 5,
    features.fork: 5,
    features.branches: 5,
    features.rename: 5,
    features.session_mb_recall: 5,
    features.sessions_to_list: 300,
    features.claude_rules_and_commands: 50,
    features.steps: 20,
    features.traced_steps: 20,
    features.traced_steps_with_content: 20,
}
NOT_IN_AN_EDITOR = (features.fork, features.branches)


# What only a program can do. It runs in this process, on an open app.


def _in_this_process(work: Callable, scene: Scene, size: int) -> float:
    def answer(request):
        return "word " * 1000 if getattr(request.messages[-1], "text", "") == "talk" else END

    async def run() -> None:
        host = LocalHost(environ={"PATH": os.environ["PATH"], "HOME": str(scene.home)})
        keywords = {"cwd": scene.workspace, "mode": "auto"}
        async with open_app(**keywords, host=host, provider=ScriptedProvider(answer)) as app:
            await work(app, size)
        await host.aclose()

    start = time.process_time()
    trio.run(run)
    return time.process_time() - start


async def observers(app, count: int) -> None:
    async def observe(events) -> None:
        async for event in events:
            if event.tag == "completed":
                return

    async with trio.open_nursery() as nursery:
        for _ in range(count):
            nursery.start_soon(observe, app.subscribe())
        await app.prompt("talk")


async def prompt_at_once(app, count: int) -> None:
    async with trio.open_nursery() as nursery:
        for number in range(count):
            nursery.start_soon(app.run, Prompt(f"Task {number}"))


def _cases(oven: Contender) -> Iterator[tuple[str, str, int, Make, Timed]]:
    """The input, the way in, the small size, what makes the input, and what is timed."""

    def through(way: Callable) -> Timed:
        return lambda scene, size: served(way, oven, scene)

    for make, small in SMALL.items():
        for way in FRONT_ENDS:
            if not (way is acp and make in NOT_IN_AN_EDITOR):
                yield make.__name__, way.__name__, small, make, through(way)
    queued = scenes.queued_prompts
    yield "queued_prompts", "rpc", 100, queued, through(rpc_at_once)
    yield "queued_prompts", "python", 100, queued, partial(_in_this_process, prompt_at_once)
    yield "observers", "python", 10, lambda *_: None, partial(_in_this_process, observers)


def _measure(scratch: Path, make: Make, timed: Timed, size: int) -> float:
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        scene = Scene(Path(folder, "home"), Path(folder, "workspace"))
        # So that no paste is refused and no history is compacted.
        scene.variables["OVEN_CONTEXT_WINDOW"] = str(10**9)
        scene.home.mkdir()
        scene.workspace.mkdir()
        with scene.cleanup:
            make(scene, size)
            return timed(scene, size)


def run(bench: Bench) -> None:
    oven = next((each for each in bench.contenders() if each.name == "oven"), None)
    if sys.platform != "linux" or not oven:
        return
    print("\nScaling: processor seconds of one run")
    print(f"  {'input':28}{'through':12}{'size':>7}{'least':>8}{'size':>8}{'10x':>8}{'ratio':>8}")
    worst = 0.0
    for name, way, size, make, timed in _cases(oven):
        if not re.search(bench.cases, f"{name} {way}"):
            continue
        label = f"{name:28}{way:12}".replace("_", " ")
        measure = partial(_measure, bench.scratch, make, timed)
        try:
            # The least goes last, when all is imported and compiled.
            large, small, least = map(measure, (size * 10, size, 1))
        except Unavailable as reason:
            print(f"  {label}skipped, as {reason}")
            continue
        except Failed as failure:
            bench.verdict(False, f"{name} through {way} failed: {failure}")
            continue
        ratio = max(large - least, NOISE_SECONDS) / max(small - least, NOISE_SECONDS)
        worst = max(worst, ratio)
        print(f"  {label}{size:7,}{least:8.2f}{small:8.2f}{large:8.2f}{ratio:8.1f}", flush=True)
    claim = f"ten times the input costs at most {worst:.1f}x; the target is at most {MAX_RATIO}x"
    bench.verdict(worst <= MAX_RATIO, claim)
