"""Whether the output filter's time grows linearly, up to 100 MB of each shape of output."""

import time
from collections.abc import Callable

from oven_app.filtering import filter_output

from .harness import Bench

SMALL, LARGE = 10 * 10**6, 100 * 10**6
MAX_GROWTH = 1.5  # of the time per byte


def _lines(template: str) -> Callable[[int], str]:
    return lambda size: "".join(template.format(n=n) for n in range(size // len(template)))[:size]


# The command, and output of a given size.
SHAPES: dict[str, tuple[str, Callable[[int], str]]] = {
    "passing tests": ("pytest -v", _lines(f"{'tests/test_cart.py::test_{n} PASSED':70}[ 50%]\n")),
    "tests that never end": (
        "go test -v",
        _lines("=== RUN   TestTheCartAddsUpItsItems/case_{n}\n"),
    ),
    "diagnostics": (
        "tsc",
        _lines("src/a{n}.ts(2,8): error TS2339: There is no property 'cost'.\n"),
    ),
    "unknown lines": ("./build", _lines("step {n} of the build is under way, and all is well\n")),
    "errors": ("./build", _lines("\x1b[31mERROR\x1b[0m: request {n} got no answer in time\n")),
    "identical lines": ("yes", lambda size: "y\n" * (size // 2)),
    "one redrawn line": ("./train", _lines("\r 50%|##########          | {n}/9999999 [01:10]")),
    "one line": ("pytest", lambda size: "a::[" * (size // 4)),
}


def _seconds(command: str, output: str) -> float:
    start = time.process_time()
    filter_output(command, output)
    return time.process_time() - start


def run(bench: Bench) -> None:
    print(f"\nFilter time: CPU time for {LARGE // 10**6} MB against {SMALL // 10**6} MB")
    for name, (command, make) in SHAPES.items():
        small, large = (_seconds(command, make(size)) / size for size in (SMALL, LARGE))
        bench.verdict(
            large / small <= MAX_GROWTH,
            f"{name}: {1e-6 / large:.0f} MB/s, {large / small:.2f}x the time per byte; "
            f"the target is at most {MAX_GROWTH}x",
        )
