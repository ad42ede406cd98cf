"""A batch on a real Dask scheduler with two worker processes, all on loopback."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.helpers import eventually, git, run_oven, start_oven
from tests.servers import ModelServer, Stall
from tests.tui.batch_support import by_id, checkouts, command_of, commit_files, obey, write_tasks

# Each prints its address once it is ready. A worker reads the scheduler's, so all start at once.
SCHEDULER = """
import asyncio, distributed

async def main():
    on_loopback = {"host": "127.0.0.1", "port": 0, "dashboard_address": "127.0.0.1:0"}
    async with distributed.Scheduler(**on_loopback, dashboard=False) as scheduler:
        print(scheduler.address, flush=True)
        await scheduler.finished()

asyncio.run(main())
"""
WORKER = """
import asyncio, distributed, oven_app.batch.cluster

async def main():
    on_loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}
    async with distributed.Worker(input(), **on_loopback, nthreads=1) as worker:
        print(worker.address, flush=True)
        await worker.finished()

asyncio.run(main())
"""


@pytest.fixture
def start(tmp_path):
    with ExitStack() as cleanup:

        def start(program, **variables):
            process = subprocess.Popen(
                [sys.executable, "-c", program],
                env={**os.environ, "DASK_TEMPORARY_DIRECTORY": str(tmp_path), **variables},
                cwd=tmp_path,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            cleanup.enter_context(process)
            cleanup.callback(process.kill)
            return process

        yield start


def test_workers_use_their_own_keys_and_the_death_of_one_loses_no_task(project, tmp_path, start):
    commit_files(project, {"a.txt": "one\n"})
    git("clone", "--bare", ".", tmp_path / "shared.git")
    git("remote", "add", "origin", (tmp_path / "shared.git").as_uri())
    tasks = write_tasks(tmp_path, **{name: f"touch {name}" for name in "abcd"})
    stalls, victims = {"touch b": Stall(), "endless": Stall()}, []

    def script(request):
        stall = stalls.get(command_of(request))
        if not stall or stall.reached.is_set():
            return obey(request)
        victims.append(request.headers["authorization"].removeprefix("Bearer key-of-"))
        return stall

    scheduler = start(SCHEDULER)
    with ModelServer(script) as server:
        workers = {
            name: start(
                WORKER,
                **server.env() | {"OVEN_API_KEY": f"key-of-{name}", "HOME": str(tmp_path / name)},
            )
            for name in ("one", "two")
        }
        address = scheduler.stdout.readline().strip()
        for worker in workers.values():
            print(address, file=worker.stdin, flush=True)
        assert all(worker.stdout.readline() for worker in workers.values())
        command = ("batch", tasks, "--scheduler", address, "--mode", "auto")
        batch = start_oven(*command)
        assert stalls["touch b"].reached.wait(90)
        workers.pop(victims[0]).kill()
        output, errors = batch.communicate(timeout=90)

        assert batch.returncode == 0, errors
        assert {name: f"b/{name}" in r["patch"] for name, r in by_id(output).items()} == (
            dict.fromkeys("abcd", True)
        )
        assert len((tmp_path / "tasks.results.jsonl").read_text().splitlines()) == 4

        write_tasks(tmp_path, e="endless")
        batch = start_oven(*command)
        assert stalls["endless"].reached.wait(90)
        batch.send_signal(signal.SIGINT)
        batch.communicate(timeout=90)
        assert batch.returncode == 130 and stalls["endless"].abandoned.wait(90)
        eventually(lambda: checkouts(tmp_path / victims[1]) == [])


def test_an_address_that_is_no_schedulers_is_named(project, tmp_path):
    commit_files(project, {"a.txt": "one\n"})
    run = run_oven("batch", write_tasks(tmp_path, a="true"), "--scheduler", "tcp://127.0.0.1")
    assert run.returncode == 2
    assert "Could not reach the scheduler at tcp://127.0.0.1" in run.stderr.splitlines()[-1]
