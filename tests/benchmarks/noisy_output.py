"""How much of a long test log reaches the model, and whether the part that matters does."""

from pathlib import Path

from tests.servers import Say

from .harness import Bench, Contender, Trial, Workload, expect

PASSED = 1_780
ERROR = "assert 1099 == 1100"
SUMMARY = f"1 failed, {PASSED} passed"
FAILING_TEST = "tests/test_cart.py::test_total_rounds_up"


def _log() -> str:
    """What `pytest -v` prints: 143 kB, with one failure."""
    tests = [f"tests/test_orders_{n // 40:02}.py::test_order_{n:04} PASSED" for n in range(PASSED)]
    tests.insert(PASSED // 2, f"{FAILING_TEST} FAILED")
    lines = [
        " test session starts ".center(80, "="),
        f"collected {len(tests)} items",
        "",
        *(f"{test:73}[{done * 100 // len(tests):3}%]" for done, test in enumerate(tests, 1)),
        "",
        " FAILURES ".center(80, "="),
        " test_total_rounds_up ".center(80, "_"),
        "",
        "    def test_total_rounds_up():",
        ">       assert total([10.995]) == 1100",
        f"E       {ERROR}",
        "",
        "tests/test_cart.py:14: AssertionError",
        " short test summary info ".center(80, "="),
        f"FAILED {FAILING_TEST} - {ERROR}",
        f" {SUMMARY} in 4.21s ".center(80, "="),
    ]
    return "\n".join(lines) + "\n"


def _script(contender: Contender, workspace: Path) -> list[Say]:
    (workspace / "recorded.log").write_text(_log())
    runner = workspace / "pytest"
    runner.write_text("#!/bin/sh\ncat recorded.log\nexit 1\n")
    runner.chmod(0o755)
    return [Say(calls=[contender.shell("./pytest -v")]), Say("One test fails.")]


def _verify(trial: Trial) -> None:
    sent = "".join(trial.last.tool_results)
    expect("tests/test_" in sent, f"it did not run the tests: {sent[:200]!r}")


FAILING_TESTS = Workload("a failing test run", _script, _verify)


def _lost(trial: Trial) -> list[str]:
    (sent,) = trial.last.tool_results
    return [name for name, text in (("error", ERROR), ("summary", SUMMARY)) if text not in sent]


def _note(trial: Trial) -> str:
    return f"{' and '.join(_lost(trial))} lost" if _lost(trial) else "error and summary kept"


def run(bench: Bench) -> None:
    trials = bench.trials(FAILING_TESTS)
    figures = bench.report(
        f"Noisy output: kB sent of a {len(_log()) / 1000:.0f} kB test log",
        trials,
        lambda trial: len(trial.last.tool_results[0].encode()) / 1000,
        note=_note,
    )
    bench.target(figures, at_most=1)
    for contender, runs in trials.items():
        if contender.group == "oven":
            bench.verdict(not any(map(_lost, runs)), "oven keeps the error and the summary")
