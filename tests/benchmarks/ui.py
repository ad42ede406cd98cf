"""The terminal UIs: start, CPU while streaming and while idle, and memory."""

import re
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tests.servers import Say
from tests.servers.loopback import Connection
from tests.tui.ui.pseudo_terminal import ENTER

from .harness import Bench, Contender, Setting
from .harness.on_terminal import RunningUi, running_ui
from .harness.replay import ReplayServer

DELTAS_PER_SECOND = 200
SETTLE_SECONDS = 2
IDLE_SECONDS = 3
LAST_WORD = "Finis"
SECTION = """\
## Step {0}

The **parser** reads `config.toml` and keeps *unknown* keys, so that a later version can still use \
them. It reports each problem once, with the file and the line.

- Read the file
- Check it against `schema_{0}`

```python
def load(path, retries={0}):
    with open(path) as file:  # a comment
        return parse(file.read(), "strict")
```

| Key | Default |
|---|---|
| `retries` | {0} |

"""
REPLY = Say("".join(map(SECTION.format, range(14))) + LAST_WORD, delta_size=4)


class Figures(NamedTuple):
    start_ms: float
    streaming_percent: float
    idle_percent: float
    megabytes: float


class PacedConnection:
    """Sends a response that was encoded whole, one event at a time."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def send(self, response: bytes) -> None:
        begun = time.perf_counter()
        for number, event in enumerate(re.split(rb"(?<=\n\n\r\n)", response)):
            time.sleep(max(begun + number / DELTAS_PER_SECOND - time.perf_counter(), 0))
            self._connection.send(event)


class PacedServer(ReplayServer):
    def respond(self, request, connection) -> None:
        super().respond(request, PacedConnection(connection))


def percent_of_a_core(ui: RunningUi, during: Callable[[], None]) -> float:
    used, begun = ui.cpu_seconds(), time.perf_counter()
    during()
    return 100 * (ui.cpu_seconds() - used) / (time.perf_counter() - begun)


def measure(bench: Bench, contender: Contender) -> Figures:
    server = PacedServer(contender.api, [REPLY], lambda: None)
    with (
        server,
        tempfile.TemporaryDirectory(dir=bench.scratch) as folder,
        running_ui(contender, Setting(server.url, bench.home(contender)), Path(folder)) as ui,
    ):
        start = ui.seconds_to_first_echo()
        time.sleep(SETTLE_SECONDS)
        ui.terminal.type(ENTER)
        ui.wait_for("Step 0")
        streaming = percent_of_a_core(ui, lambda: ui.wait_for(LAST_WORD))
        time.sleep(SETTLE_SECONDS)
        idle = percent_of_a_core(ui, lambda: time.sleep(IDLE_SECONDS))
        return Figures(start * 1000, streaming, idle, ui.resident_bytes() / 1e6)


def run(bench: Bench) -> None:
    if sys.platform != "linux":
        print("\nNot run: the UI benchmark reads /proc.")
        return
    with_ui = [contender for contender in bench.contenders() if contender.group in ("oven", "cli")]
    results = bench.interleave("the UI", with_ui, lambda contender: measure(bench, contender))

    figures = bench.report("UI start: spawn to echo of a key, ms", results, lambda r: r.start_ms)
    bench.target(figures, at_most=1 / 1.5, of="cli")
    title = f"UI streaming: Markdown at {DELTAS_PER_SECOND} deltas/s, % of a core"
    bench.target(bench.report(title, results, lambda r: r.streaming_percent), at_most=0.5, of="cli")
    bench.target(bench.report("UI idle, % of a core", results, lambda r: r.idle_percent), at_most=0)
    title = "UI memory: resident size after that reply, all processes, MB"
    bench.target(bench.report(title, results, lambda r: r.megabytes), at_most=0.5, of="cli")
