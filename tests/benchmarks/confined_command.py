"""The cost of a step whose command runs in the sandbox, with its writes recorded for undo."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

from tests.servers import Say

from .harness import Bench, Contender, Trial, Workload, expect
from .harness.contenders import PROMPT
from .harness.trial import run_trial

STEPS = 40
MEASURED_STEPS = 20
FILES = 100


def _script(files: int, secrets: int, contender: Contender, workspace: Path) -> list[Say]:
    for number in range(files):
        folder = workspace / f"package_{number // 1000}" / f"part_{number // 10}"
        folder.mkdir(parents=True, exist_ok=True)
        name = f".env.{number}" if number < secrets else f"module_{number}.py"
        (folder / name).write_text(f"value = {number % 100}\n" * 100)
    # Each changes a file, so that undo has something to keep.
    commands = (f"echo step-{number}- | tee notes.txt" for number in range(STEPS))
    return [*(Say(calls=[contender.shell(command)]) for command in commands), Say("Ran them all.")]


def _verify(trial: Trial) -> None:
    # Without a sandbox oven would deny these, as nobody is there to ask.
    results = enumerate(trial.last.tool_results)
    ran = sum(f"step-{number}-" in text and "Denied" not in text for number, text in results)
    expect(ran == STEPS, f"it ran {ran} of the {STEPS} commands")


def commands_in(files: int, secrets: int = 0) -> Workload:
    return Workload(f"{STEPS} commands", partial(_script, files, secrets), _verify)


def in_default_mode(oven: Contender) -> Contender:
    return replace(oven, arguments=lambda _: ["--mode", "agent", "-p", PROMPT])


def step_ms(trial: Trial) -> float:
    steps = zip(trial.replied_at, trial.received_at[1:], strict=False)
    return median([received - replied for replied, received in steps][-MEASURED_STEPS:]) * 1000


def run(bench: Bench) -> None:
    workload = commands_in(FILES)

    def measure(contender: Contender) -> Trial:
        started = in_default_mode(contender) if contender.group == "oven" else contender
        return run_trial(started, workload, bench.home(contender))

    chosen = [each for each in bench.contenders() if each.name.lower() in ("oven", "bare", "codex")]
    figures = bench.report(
        f"Confined command: a step with one short command in a project of {FILES} files, ms."
        " Only oven confines it and can undo it",
        bench.interleave(workload.name, chosen, measure),
        step_ms,
    )
    bench.target(figures, at_most=0.5, of="cli")
