"""How long the hook of `oven claude` and `oven codex` takes, against a bare start of Python."""

import json
import subprocess
import sys
import time
from statistics import median

from oven_tui.launchers import hook, launches
from oven_tui.launchers.command_line import HOOK
from tests.tui.launchers.events import claude_result, codex_result, start

from .harness import Bench

MAX_RATIO = 3
BARE = "bare Python"
STARTS_PER_RUN = 10


def run(bench: Bench) -> None:
    folders = {name: bench.scratch / f"{name}-00000000" for name in ("claude", "codex")}
    for name, folder in folders.items():
        launches.save(folder, launches.Launch(name, str(bench.scratch)))
    # The vendor, the event, and what the answer must hold.
    cases = {
        "session start": ("claude", start("id"), "additionalContext"),
        "short output": ("claude", claude_result("README.md", "ls"), "{}"),
        "25 kB pytest log, Claude Code": ("claude", claude_result(), "Left out"),
        "25 kB pytest log, Codex": ("codex", codex_result(bench.scratch / "log"), "Left out"),
    }

    def seconds(command: list[str], vendor: str, event: object, expected: str) -> float:
        data, environment = json.dumps(event).encode(), {hook.FOLDER_VARIABLE: folders[vendor]}
        began = time.perf_counter()
        ran = subprocess.run(command, input=data, env=environment, capture_output=True)
        elapsed = time.perf_counter() - began
        assert expected.encode() in ran.stdout and not ran.stderr, ran
        return elapsed

    times: dict[str, list[float]] = {name: [] for name in (BARE, *cases)}
    for _ in range(bench.runs * STARTS_PER_RUN):
        times[BARE].append(seconds([sys.executable, "-c", "pass"], "claude", "", ""))
        for name, case in cases.items():
            times[name].append(seconds(HOOK, *case))
    bare = median(times.pop(BARE))
    print(f"\nVendor hook: spawn to exit, against {bare * 1000:.1f} ms for `python -c pass`")
    for name, each in times.items():
        ratio = median(each) / bare
        claim = f"{name}: {median(each) * 1000:.1f} ms, {ratio:.2f}x"
        bench.verdict(ratio <= MAX_RATIO, f"{claim}; the target is at most {MAX_RATIO}x")
