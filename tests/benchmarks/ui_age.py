"""oven's UI after 2,000 messages and after two: key echo, and the cost of a frame."""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tests.servers import Say
from tests.tui.ui.pseudo_terminal import ENTER, ctrl

from .harness import Bench, Contender, Setting
from .harness.on_terminal import running_ui
from .harness.replay import ReplayServer

MESSAGES = 2_000
CALLS_PER_REPLY = 9
KEYS = 300
MAX_RATIO = 1.25  # what is left of noise between two medians of the same work


class Cost(NamedTuple):
    echo_ms: float
    frame_cpu_ms: float


def measure(bench: Bench, contender: Contender, messages: int) -> Cost:
    with tempfile.TemporaryDirectory(dir=bench.scratch) as folder:
        steps = (messages - 2) // (CALLS_PER_REPLY + 1)
        replies = []
        for step in range(steps):
            files = [Path(folder, f"{step}-{number}.txt") for number in range(CALLS_PER_REPLY)]
            for file in files:
                file.write_text(file.name)
            replies.append(Say(f"Step **{step}**.", [contender.read(file) for file in files]))
        with (
            ReplayServer(contender.api, [*replies, Say("Finis")], lambda: None) as server,
            running_ui(contender, Setting(server.url, bench.home(contender)), Path(folder)) as ui,
        ):
            terminal = ui.terminal
            ui.seconds_to_first_echo()
            terminal.type(ENTER)
            ui.wait_for("Finis")
            terminal.wait_until_gone("to stop")
            time.sleep(1)
            echoes, used = [], ui.cpu_seconds()
            for number in range(KEYS):
                key, drawn = ctrl("u") if number % 20 == 19 else "x", len(terminal.raw)
                pressed = time.perf_counter()
                terminal.type(key)
                terminal.until(lambda drawn=drawn: len(terminal.raw) > drawn)
                echoes.append(time.perf_counter() - pressed)
            return Cost(median(echoes) * 1000, (ui.cpu_seconds() - used) / KEYS * 1000)


def run(bench: Bench) -> None:
    if sys.platform != "linux":
        return
    results = bench.interleave(
        "the UI with age",
        [contender for contender in bench.contenders() if contender.group == "oven"],
        lambda oven: (measure(bench, oven, 2), measure(bench, oven, MESSAGES)),
    )
    for index, name in enumerate(("Key echo", "CPU for a frame")):
        figures = bench.report(
            f"{name} after {MESSAGES:,} messages, as a multiple of that after two",
            results,
            lambda pair, index=index: pair[1][index] / pair[0][index],
            lambda pair, index=index: f"{pair[0][index]:.2f} ms, then {pair[1][index]:.2f} ms",
        )
        bench.target(figures, at_most=MAX_RATIO)
