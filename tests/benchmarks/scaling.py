"""Ten times the input must cost at most about ten times as much, through every front end.

Each case runs on the least input, a small one and ten times that. The least one's processor time
is taken from the other two, so that start-up cannot hide what grows. A difference that noise could
explain is rounded up, so the ratio of a very cheap case is lower than the true one.
"""

import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from . import _feature_scenes as features
from . import _programs as programs
from . import _scenes as scenes
from ._front_ends import FRONT_ENDS, acp, rpc_at_once, served, subcommand
from ._scenes import Scene, Unavailable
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
    features.files_with_rust_analyzer: 100,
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
    features.files_to_recover: 50,
    features.files_in_a_worktree: 50,
    features.files_in_an_added_folder: 200,
    features.export: 5,
    features.rewind: 5,
    features.show: 5,
    features.fork: 5,
    features.branches: 5,
    features.rename: 5,
    features.btw: 5,
    features.session_mb_recall: 5,
    features.sessions_to_list: 300,
    features.claude_rules_and_commands: 50,
    features.steps: 20,
    features.traced_steps: 20,
    features.traced_steps_with_content: 20,
}
NOT_IN_AN_EDITOR = (features.fork, features.branches)
OF_SUBCOMMANDS: dict[Make, int] = {
    features.batch_tasks: 10,
    features.session_mb_atif: 5,
    features.sessions_to_search: 300,
}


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
    for make, small in OF_SUBCOMMANDS.items():
        yield make.__name__, "subcommand", small, make, through(subcommand)
    for work, small in programs.SMALL.items():
        yield work.__name__, "python", small, lambda *_: None, partial(programs.timed, work)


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
