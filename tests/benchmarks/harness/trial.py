"""One timed run of one contender on one workload."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tests.servers import Request, Say

from .contenders import Contender, Setting
from .processes import peak_bytes, running
from .replay import ReplayServer

TIME_LIMIT_SECONDS = 300


class Failed(Exception):
    """The contender did not do the work, so its figures mean nothing."""


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise Failed(otherwise)


@dataclass(frozen=True)
class Trial:
    """Times are from time.perf_counter(); the lists have one for each step."""

    spawned_at: float
    received_at: list[float]
    replied_at: list[float]
    exited_at: float
    peak_bytes: int | None  # up to the last request
    first: Request
    last: Request


@dataclass(frozen=True)
class Workload:
    """`script` fills a workspace and gives the model's replies. `verify` may raise `Failed`."""

    name: str
    script: Callable[[Contender, Path], list[Say]]
    verify: Callable[[Trial], None] | None = None
    variants: tuple[str, ...] = ()  # those that take part, such as "oven (anthropic)"


def run_trial(contender: Contender, workload: Workload, home: Path) -> Trial:
    """Every trial must exit with 0, make one request for each reply, and print the last reply."""
    with tempfile.TemporaryDirectory(dir=home.parent) as folder:
        workspace, output, errors = (Path(folder, name) for name in ("project", "out", "err"))
        workspace.mkdir()
        replies = workload.script(contender, workspace)
        _commit_all(workspace)
        peaks: list[int | None] = []
        server = ReplayServer(contender.api, replies, lambda: peaks.append(peak_bytes(process.pid)))
        setting = Setting(server.url, home)
        command = [str(contender.program), *contender.arguments(setting)]
        environment = contender.environment(setting)
        with server, output.open("wb") as stdout, errors.open("wb") as stderr:
            streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
            spawned_at = time.perf_counter()
            with running(
                command, TIME_LIMIT_SECONDS, cwd=workspace, env=environment, **streams
            ) as process:
                code = process.wait()
                exited_at = time.perf_counter()
        printed = output.read_text(errors="replace")
        complaint = (errors.read_text(errors="replace") or printed).strip()[-300:]

    steps = len(server.received_at)
    expect(exited_at - spawned_at < TIME_LIMIT_SECONDS, f"it took over {TIME_LIMIT_SECONDS} s")
    expect(code == 0, f"it exited with {code}: {complaint!r}")
    expect(steps == len(replies), f"it made {steps} requests, not {len(replies)}: {complaint!r}")
    expect(replies[-1].text.strip() in printed, "it did not print the whole last reply")
    assert server.first and server.last
    times = (spawned_at, server.received_at, server.replied_at, exited_at)
    trial = Trial(*times, peaks[0], server.first, server.last)
    if workload.verify:
        workload.verify(trial)
    return trial


def _commit_all(workspace: Path) -> None:
    """Make the workspace a clean repository, as most projects are."""
    (workspace / "README.md").write_text("A project to work in.\n")
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
    environment = {"PATH": os.environ["PATH"]}
    for arguments in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Start"]):
        subprocess.run(
            [*git, *arguments], cwd=workspace, env=environment, check=True, capture_output=True
        )
