"""How large the system prompt and the tools are."""

from .harness import Bench
from .start import ONE_REPLY


def run(bench: Bench) -> None:
    figures = bench.report(
        "First request: whole body, kB",
        bench.trials(ONE_REPLY),
        lambda trial: len(trial.first.raw) / 1000,
        note=lambda trial: f"{len(trial.first.tool_names)} tools",
    )
    bench.target(figures, at_most=9)
