"""An agent's peak memory in the long turn of the step benchmark."""

from .harness import Bench
from .step import MANY_READS, STEPS


def run(bench: Bench) -> None:
    figures = bench.report(
        f"Memory: peak resident size over {STEPS} reads, live children included, MB",
        bench.trials(MANY_READS),
        lambda trial: trial.peak_bytes and trial.peak_bytes / 1e6,
    )
    bench.target(figures, at_most=1 / 3, of="cli")
