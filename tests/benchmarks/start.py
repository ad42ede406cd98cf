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
    bench.target(figures, at_most=1.35, of="bare")
