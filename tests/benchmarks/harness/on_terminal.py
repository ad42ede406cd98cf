"""A contender's UI on a pseudo-terminal, and what its processes use. Linux only."""

import contextlib
import json
import os
import re
import signal
import termios
import time
from collections.abc import Iterator
from pathlib import Path

from tests.servers.server import KEY, MODEL
from tests.tui.ui.pseudo_terminal import PseudoTerminal

from .contenders import Contender, Setting
from .trial import expect

_MARK = "BENCHMARK_RUN"  # in the environment of all that a run starts, daemons included
_LOCAL_FLAGS = 3
PROBE = "ж"  # a key that no UI draws by itself
PROBE_SECONDS = 0.005


def skip_first_run_questions(contender: Contender, setting: Setting, workspace: Path) -> None:
    if contender.name == "claude-code":
        answers = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY[-20:]], "rejected": []},
            "projects": {str(workspace): {"hasTrustDialogAccepted": True}},
        }
        path = setting.home / ".claude.json"
        setting.write(path.name, json.dumps(json.loads(path.read_text()) | answers))
    elif contender.name == "codex":
        with (setting.home / ".codex/config.toml").open("a") as config:
            config.write(f'\n[projects."{workspace}"]\ntrust_level = "trusted"\n')


def cpu_seconds_of(process: Path, *, with_children: bool = True) -> float:
    """User and system time, also of the children that it has reaped. 0 if it is gone."""
    with contextlib.suppress(OSError):
        ticks = (process / "stat").read_text().rpartition(")")[2].split()[11:15]
        return sum(map(int, ticks if with_children else ticks[:2])) / os.sysconf("SC_CLK_TCK")
    return 0


class RunningUi:
    def __init__(self, terminal: PseudoTerminal, mark: str, spawned_at: float) -> None:
        self.terminal, self._mark, self._spawned_at = terminal, mark, spawned_at

    def seconds_to_first_echo(self) -> float:
        """A key is pressed again and again, from when the terminal stops echoing it itself."""
        terminal = self.terminal
        while not terminal.until(lambda: PROBE.encode() in terminal.raw, PROBE_SECONDS):
            waited = time.perf_counter() - self._spawned_at
            expect(waited < 60, f"it echoed no key: {terminal.text[-300:]!r}")
            if not terminal.settings()[_LOCAL_FLAGS] & termios.ECHO:
                terminal.type(PROBE)
        return time.perf_counter() - self._spawned_at

    def wait_for(self, text: str) -> None:
        terminal = self.terminal
        expect(terminal.until(lambda: text in terminal.text), f"no {text!r}: {terminal.text!r}")

    def processes(self) -> list[Path]:
        found = []
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if f"{_MARK}={self._mark}".encode() in (folder / "environ").read_bytes():
                    found.append(folder)
        return found

    def cpu_seconds(self) -> float:
        return sum(map(cpu_seconds_of, self.processes()))

    def resident_bytes(self) -> int:
        total = 0
        for folder in self.processes():
            with contextlib.suppress(OSError, TypeError):
                total += int(re.search(r"VmRSS:\s*(\d+)", (folder / "status").read_text())[1])
        return total * 1024


@contextlib.contextmanager
def running_ui(
    contender: Contender, setting: Setting, workspace: Path, *arguments: str
) -> Iterator[RunningUi]:
    mark = os.urandom(8).hex()
    environment = contender.environment(setting) | {_MARK: mark}
    skip_first_run_questions(contender, setting, workspace)
    model = ["--provider", "mock", "--model", MODEL] if contender.name == "pi" else []
    command = [str(contender.program), *model, *arguments]
    spawned_at = time.perf_counter()
    with PseudoTerminal(
        command, environment, columns=100, lines=30, cwd=workspace, whole_frames=False
    ) as terminal:
        ui = RunningUi(terminal, mark, spawned_at)
        try:
            yield ui
        finally:
            for folder in ui.processes():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(folder.name), signal.SIGKILL)
