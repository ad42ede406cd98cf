"""How the cost of a confined command's step grows with the workspace and its secrets."""

from functools import partial

from .confined_command import commands_in, in_default_mode, step_ms
from .harness import Bench
from .harness.trial import run_trial

# Files, how many of them are secret, and the most that a step may cost against the first case.
CASES = ((50, 0, 1), (20_000, 0, 2), (200_000, 0, 3), (550, 500, 5), (3_150, 3_100, None))


def run(bench: Bench) -> None:
    ovens, plain = [each for each in bench.contenders() if each.name == "oven"], None
    for files, secrets, most in CASES:
        workload = commands_in(files, secrets)
        measure = partial(_measure, bench, workload)
        trials = bench.interleave(workload.name, ovens, measure)
        title = f"Command step: {files:,} files, of which {secrets:,} are secret, ms"
        for step in bench.report(title, trials, step_ms).values():
            if plain and most:
                claim = f"{step / plain:.2f}x the step in 50 files; the target is at most {most}x"
                bench.verdict(step <= most * plain, claim)
            plain = plain or step


def _measure(bench, workload, contender):
    return run_trial(in_default_mode(contender), workload, bench.home(contender))
