"""The cost of a step whose command runs in the sandbox, between two snapshots."""

from dataclasses import replace
from pathlib import Path
from statistics import median

from tests.servers import Say

from .harness import Bench, Contender, Trial, Workload, expect
from .harness.contenders import PROMPT
from .harness.trial import run_trial

STEPS = 40
MEASURED_STEPS = 20
FILES = 100


def _script(contender: Contender, workspace: Path) -> list[Say]:
    for number in range(FILES):
        path = workspace / f"package_{number % 10}" / f"module_{number}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"value = {number}\n" * 100)
    # Each changes a file, so that the snapshot after it has something to keep.
    commands = (f"echo step-{number}- | tee notes.txt" for number in range(STEPS))
    return [*(Say(calls=[contender.shell(command)]) for command in commands), Say("Ran them all.")]


def _verify(trial: Trial) -> None:
    # Without a sandbox oven would deny these, as nobody is there to ask.
    results = enumerate(trial.last.tool_results)
    ran = sum(f"step-{number}-" in text and "Denied" not in text for number, text in results)
    expect(ran == STEPS, f"it ran {ran} of the {STEPS} commands")


COMMANDS = Workload(f"{STEPS} commands", _script, _verify)


def _step_ms(trial: Trial) -> float:
    steps = zip(trial.replied_at, trial.received_at[1:], strict=False)
    return median([received - replied for replied, received in steps][-MEASURED_STEPS:]) * 1000


def run(bench: Bench) -> None:
    def measure(contender: Contender) -> Trial:
        home = bench.home(contender)
        if contender.group == "oven":
            contender = replace(contender, arguments=lambda _: ["--mode", "agent", "-p", PROMPT])
        return run_trial(contender, COMMANDS, home)

    chosen = [each for each in bench.contenders() if each.name.lower() in ("oven", "bare", "codex")]
    figures = bench.report(
        f"Confined command: a step with one short command in a project of {FILES} files, ms."
        " Only oven confines it and takes snapshots",
        bench.interleave(COMMANDS.name, chosen, measure),
        _step_ms,
    )
    bench.target(figures, at_most=0.5, of="cli")
