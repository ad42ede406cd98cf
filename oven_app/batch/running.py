"""Running jobs, some at a time, and saving each result as it comes."""

import resource
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import trio

from oven_app.batch.job import Job, Result
from oven_app.batch.results import Results

DESCRIPTORS_PER_JOB = 32

Runner = Callable[[Job, trio.CancelScope], Awaitable[Result]]


async def run_all(
    jobs: Sequence[Job],
    run: Runner,
    at_once: int,
    results: Results,
    on_result: Callable[[Result], None],
) -> None:
    """If it is cancelled, the jobs under way are stopped and what they have is saved."""
    waiting = iter(jobs)

    async def finish(job: Job, stop: trio.CancelScope, done: trio.Event) -> None:
        with trio.CancelScope(shield=True):
            result = await run(job, stop)
            await trio.to_thread.run_sync(results.add, result)
        on_result(result)
        done.set()

    async def work() -> None:
        for job in waiting:
            await trio.lowlevel.checkpoint()
            stop, done = trio.CancelScope(), trio.Event()
            nursery.start_soon(finish, job, stop, done)
            try:
                await done.wait()
            finally:
                stop.cancel()

    at_once = min(at_once, len(jobs))
    allow_descriptors(at_once * DESCRIPTORS_PER_JOB)
    async with trio.open_nursery() as nursery:
        for _ in range(at_once):
            nursery.start_soon(work)


def allow_descriptors(count: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        with suppress(ValueError, OSError):
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard)
            )
