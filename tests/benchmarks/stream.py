"""How fast an agent takes in a long reply."""

from pathlib import Path

from tests.servers import Say

from .harness import Bench, Contender, Workload

DELTAS = 30_000
DELTA_SIZE = 7


def _script(contender: Contender, workspace: Path) -> list[Say]:
    words = [f"w{number:05}" + (" " if number % 12 else "\n") for number in range(1, DELTAS + 1)]
    return [Say("".join(words), delta_size=DELTA_SIZE)]


LONG_REPLY = Workload("a long reply", _script)


def run(bench: Bench) -> None:
    figures = bench.report(
        f"Stream: {DELTAS:,} deltas, one per HTTP chunk, to exit, thousands/s",
        bench.trials(LONG_REPLY),
        lambda trial: DELTAS / (trial.exited_at - trial.replied_at[0]) / 1000,
    )
    bench.target(figures, at_least=0.7, of="bare")
