"""One app through very many turns. What it holds must level off."""

import gc
import os
import random
import threading
from collections import Counter
from pathlib import Path

import trio

from oven_app import Cancel, Prompt, Redo, Shell, Slash, Undo, open_app
from tests.app.features.served import settings_for
from tests.servers import Call, ModelServer, Refuse, Say, Stall

from .report import Report
from .workload import SUMMARY, asks_for_summary

SAMPLES = 10
# From the end of the first fifth of the turns to the last: a fixed slack, and so much a turn.
ALLOWED_GROWTH = {
    "memory in kB": (8_000, 0.2),
    "objects": (1_000, 0.1),
    "tasks": (0, 0),
    "descriptors": (1, 0),
}


def run(folder, count, seed):
    report, rng = Report(), random.Random(seed)
    (workspace := folder / "project").mkdir()
    (workspace / "notes.txt").write_text("A line of notes.\n" * 50)
    with report.case("soak"), ForgetfulServer(rng) as server:
        settings = settings_for(server, cwd=workspace, mode="auto", compact_at_tokens=12_000)
        samples = trio.run(_soak, server, settings, count, rng, report)
        assert server.refusals == [], server.refusals
        early, last = samples[SAMPLES // 5 - 1], samples[-1]
        for name in last:
            report.figures[name] = " ".join(str(sample[name]) for sample in samples)
        for name, (slack, each_turn) in ALLOWED_GROWTH.items():
            assert last[name] - early[name] <= slack + each_turn * count, f"{name}: it grows"
    return report


class ForgetfulServer(ModelServer):
    """It shares the process that is measured, so it must not grow either."""

    def __init__(self, rng):
        super().__init__(self._reply)
        self.script, self._rng = [], rng

    def _reply(self, request):
        self.requests[-1] = None  # their count still numbers the replies
        self._clients[:] = [client for client in self._clients if client[1].is_alive()]
        if asks_for_summary(request):
            return SUMMARY
        return self.script.pop(0) if self.script else Say("An answer. " * 40, delta_size=80)


def _activities(app, server, turn):
    async def prompt(*script):
        server.script = list(script)
        result = await app.prompt(f"Turn {turn}.")
        assert result.status == "completed", result.error

    def call(name, **arguments):
        return lambda: prompt(Say(calls=[Call(name, arguments)]))

    async def cancel():
        server.script = [stall := Stall("Half an answer, " * 5, after=3)]
        async with trio.open_nursery() as nursery:
            nursery.start_soon(app.run, Prompt(f"Turn {turn}."))
            assert await trio.to_thread.run_sync(stall.reached.wait, 60)
            await app.send(Cancel())

    async def then(first, *commands):
        await first()
        for command in commands:
            await app.run(command)

    write = call("file_write", path=f"new{turn}.txt", content="Text.\n" * 20)
    todo = {"content": f"Job {turn}", "status": "pending"}
    return {
        "answer": (40, prompt),
        "read": (15, call("file_read", path="notes.txt")),
        "search": (3, call("grep", pattern="notes", path="notes.txt")),
        "command": (8, call("bash", command=f"echo {turn} | tee count.txt")),
        "checklist": (5, call("todo_write", todos=[todo])),
        "subagent": (3, call("task", description="Look", prompt="Look around.")),
        "retry": (5, lambda: prompt(Refuse(429, headers={"retry-after": "0"}))),
        "cancel": (5, cancel),
        "undo": (3, lambda: then(write, Undo(), Redo(), Undo())),
        "own command": (2, lambda: then(prompt, Shell("true"), Slash("cost"))),
    }


async def _soak(server, settings, count, rng, report):
    samples, done = [], Counter()
    async with open_app(**settings) as app, trio.open_nursery() as observers:
        observers.start_soon(_follow, app.subscribe())
        observers.start_soon(_follow, app.watch())
        for turn in range(count):
            activities = _activities(app, server, turn)
            weights = [weight for weight, _ in activities.values()]
            # Each comes once at the start, so that what it loads does not look like growth.
            name = [*activities, *rng.choices(list(activities), weights)][min(turn, len(weights))]
            await activities[name][1]()
            done[name] += 1
            if (turn + 1) % (count // SAMPLES) == 0:
                await app.run(Slash("compact"))  # so that the history is as long each time
                samples.append(_measure())
        observers.cancel_scope.cancel()
    files = list(Path.home().glob(".oven/sessions/*/*/*.jsonl"))
    report.figures |= {"turns": done.total(), "kinds": dict(done), "compactions": len(files) - 1}
    return samples


async def _follow(stream):
    async for _ in stream:
        pass


def _measure():
    gc.collect()
    resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
    return {
        "memory in kB": resident_pages * os.sysconf("SC_PAGE_SIZE") // 1000,
        "objects": len(gc.get_objects()),
        "tasks": trio.lowlevel.current_statistics().tasks_living,
        "descriptors": len(os.listdir("/proc/self/fd")),
        "threads": threading.active_count(),
    }
