"""How long an agent takes from its spawn to its first request."""

from pathlib import Path

from tests.servers import Say

from .harness import Bench, Contender, Workload


def _script(contender: Contender, workspace: Path) -> list[Say]:
    return [Say("Nothing to do.")]


ONE_REPLY = Workload("one reply", _script)


def run(bench: Bench) -> None:
    trials = bench.trials(ONE_REPLY)
    figures = bench.report(
        "Start: spawn to first request, ms",
        trials,
        lambda trial: (trial.received_at[0] - trial.spawned_at) * 1000,
    )
    if bare := next((each for each in figures if each.group == "bare"), None):
        for oven in (each for each in figures if each.group == "oven"):
            ratio = figures[oven] / figures[bare]
            bench.verdict(ratio <= 1.35, f"oven is {ratio:.3g}x {bare.name}; the target is 1.35x")
