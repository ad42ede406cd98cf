"""The delay that an agent adds to each step, late in a long turn."""

from pathlib import Path
from statistics import median

from tests.servers import Say

from .harness import PEERS, Bench, Contender, Trial, Workload, expect

STEPS = 200
MEASURED_STEPS = 20


def _last_line(number: int) -> str:
    return f"# end of module {number:03}"


def _script(contender: Contender, workspace: Path) -> list[Say]:
    # Each read is of another file: some agents skip, or stop at, a repeated read.
    replies = []
    for number in range(STEPS):
        path = workspace / f"module_{number:03}.py"
        lines = [
            f"value_{row:02} = compute({number:03}, {row:02}, scale=factor)" for row in range(49)
        ]
        path.write_text("\n".join([*lines, _last_line(number), ""]))
        replies.append(Say(calls=[contender.read(path)]))
    return [*replies, Say("Read them all.")]


def _verify(trial: Trial) -> None:
    results = trial.last.tool_results
    intact = sum(_last_line(number) in result for number, result in enumerate(results))
    expect(intact == STEPS, f"its last request has {intact} of the {STEPS} files")


MANY_READS = Workload(
    f"{STEPS} reads", _script, _verify, variants=("oven (anthropic)", "oven (openai-responses)")
)


def _step_ms(trial: Trial) -> float:
    steps = zip(trial.replied_at, trial.received_at[1:], strict=False)
    return median([received - replied for replied, received in steps][-MEASURED_STEPS:]) * 1000


def run(bench: Bench) -> None:
    figures = bench.report(
        f"Step: reply sent to next request received, last {MEASURED_STEPS} of {STEPS} reads"
        " of 2 kB, ms",
        bench.trials(MANY_READS),
        _step_ms,
    )
    bench.target(figures, at_most=0.2, of=PEERS)
