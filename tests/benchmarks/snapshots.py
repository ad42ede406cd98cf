"""What undo adds to a step, in a small project and in a large one."""

import os
import statistics
import time
from itertools import pairwise
from unittest.mock import patch

import trio

from oven.testing import call
from tests.app.features.undo_support import driving, sh
from tests.helpers import git, make_repository, write

from .harness import Bench


async def median_step_ms(oven, make_call, count):
    moments = []

    def line(request):
        moments.append(time.perf_counter())
        return make_call(os.urandom(4).hex())

    result = await oven.turn(*[line] * count)
    assert not result.denials, "This needs the sandbox."
    return 1e3 * statistics.median(later - earlier for earlier, later in pairwise(moments))


async def measure(folder, count, mode, disabled):
    async with driving(cwd=folder, mode=mode, disabled=disabled) as oven:
        started = time.perf_counter()
        await oven.turn("echo 0 > out")
        first = 1e3 * (time.perf_counter() - started)
        command = await median_step_ms(oven, lambda text: sh(f"echo {text} > out"), count)
        edit = await median_step_ms(oven, lambda n: call("file_write", path=n, content=n), count)
    return f"first command {first:.0f} ms, command {command:.1f} ms, file tool {edit:.1f} ms"


def run(bench: Bench) -> None:
    print("\nSnapshots: a step in a git repository")
    home = bench.scratch / "snapshots" / "home"
    home.mkdir(parents=True)
    with patch.dict(os.environ, {"PATH": os.environ["PATH"], "HOME": str(home)}, clear=True):
        for files, count in ((50, 40), (20_000, 8)):
            folder = home.with_name(str(files))
            for number in range(files):
                write(folder / str(number // 50) / str(number), os.urandom(100).hex() * 20)
            git("init", "-q", cwd=folder)
            git("config", "gc.auto", "0", cwd=folder)
            make_repository(folder)
            git("gc", "-q", cwd=folder)
            for name, mode, disabled in (
                ("confined, without undo", "agent", ["undo"]),
                ("confined", "agent", []),
                ("in auto mode", "auto", []),
            ):
                print(
                    f"  {files:,} files, {name}:", trio.run(measure, folder, count, mode, disabled)
                )
