"""How long an agent takes from its spawn to its first request."""

from pathlib import Path

from tests.servers import Say

from .harness import Bench, Contender, Workload


def _script(contender: Contender, workspace: Path) -> list[Say]:
    return [Say("Nothing to do.")]


ONE_REPLY = Workload("one reply", _script, variants=("bare (untuned)",))


def run(bench: Bench) -> None:
    trials = bench.trials(ONE_REPLY)
    figures = bench.report(
        "Start: spawn to first request, ms",
        trials,
        lambda trial: (trial.received_at[0] - trial.spawned_at) * 1000,
    )
    # The target is set against the plain loop. The tuned one shows how much is oven's own.
    plain = {each: value for each, value in figures.items() if each.name != "bare"}
    if bare := next((each for each in plain if each.group == "bare"), None):
        for oven in (each for each in plain if each.group == "oven"):
            ratio = plain[oven] / plain[bare]
            bench.verdict(ratio <= 1.35, f"oven is {ratio:.3g}x {bare.name}; the target is 1.35x")
