"""A tool that keeps worker processes, which begin as copies of oven."""

import os
import signal
import subprocess
import sys

from tests.helpers import eventually, results_of
from tests.kernel.host.processes import alive

PROGRAM = """
import multiprocessing, os, signal, sys
from concurrent.futures import ProcessPoolExecutor
from oven.testing import ScriptedProvider, call
from oven_app import open_blocking_app

pool = ProcessPoolExecutor(1, multiprocessing.get_context("fork"))

def work() -> None:
    print(pool.submit(os.getpid).result(), flush=True)

job = call("bash", command="echo $$ > pid; exec sleep 300", background=True)
script = [job, call("bash", command="until [ -s pid ]; do sleep 0.01; done"), call("work"), "done"]
with open_blocking_app(provider=ScriptedProvider(script), tools=[work], mode="auto") as app:
    app.prompt("go")
    print(session := app.state.session_id, flush=True)
    if sys.argv[1:]:
        os.kill(os.getpid(), signal.SIGKILL)
with open_blocking_app(provider=ScriptedProvider([]), session=session):
    pass
"""


def test_the_app_closes_and_its_session_opens_again(project):
    subprocess.run([sys.executable, "-c", PROGRAM], check=True, timeout=60)


async def test_workers_that_outlive_a_killed_oven_keep_neither_its_session_nor_its_jobs(project):
    argv = [sys.executable, "-c", PROGRAM, "killed"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as program:
        worker, session = int(program.stdout.readline()), program.stdout.readline().strip()
    try:
        eventually(lambda: not alive(int((project / "pid").read_text())))
        await results_of(session=session)
        assert alive(worker)
    finally:
        os.kill(worker, signal.SIGKILL)
