"""Resuming a 50 MB session, against parsing its lines; listing and searching 3,000 sessions."""

import json
import random
import time
from collections.abc import Callable
from pathlib import Path

import orjson
import trio

from oven import AssistantMessage, ToolCall, ToolResult, Usage, UserMessage
from oven.messages import Text
from oven.testing import ScriptedProvider
from oven_app import PreviewSession, SearchSessions, Slash, open_app
from oven_app.sessions.jsonl import JsonlStore
from oven_app.sessions.session import Session

from .harness import Bench

LARGE_BYTES = 50_000_000
SESSIONS = 3_000
SOURCE = '    total = sum(item["price"] for item in cart)  # in cents\n' * 35  # 2 kB


def _plant(store: JsonlStore, workspace: Path, steps: int, result: str) -> str:
    session = Session.create(store, str(workspace))
    for step in range(steps):
        if step % 20 == 0:
            session.append(UserMessage.of("Read on."))
        call = ToolCall(f"call_{step}", "file_read", {"path": f"module_{step}.py"})
        session.append(AssistantMessage((Text("Reading."), call), usage=Usage(900, 40), model="m"))
        session.append(ToolResult(result, summary="35 lines", call_id=call.id))
    session.close()
    return session.id


def _seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def _resuming(bench: Bench, home: Path) -> None:
    store, steps = JsonlStore(home / "sessions"), LARGE_BYTES // (len(SOURCE) + 620)
    session_id = _plant(store, home, steps, SOURCE)
    (path,) = store.folder_of(session_id).glob("*.jsonl")

    def parse(loads: Callable[[bytes], object]) -> list[object]:
        with path.open("rb") as lines:
            return [loads(line) for line in lines]

    async def resume() -> None:
        provider = ScriptedProvider([])
        async with open_app(cwd=home, home=home, session=session_id, provider=provider) as app:
            assert app.state.usage.input == 900 * steps

    works = (lambda: trio.run(resume), lambda: parse(json.loads), lambda: parse(orjson.loads))
    rounds = [[_seconds(work) for work in works] for _ in range(bench.runs + 1)]
    ours, standard, fastest = map(min, zip(*rounds, strict=True))
    bench.verdict(
        ours <= 2 * standard,
        f"the app opens on {path.stat().st_size / 1e6:.0f} MB in {ours * 1000:.0f} ms, "
        f"{ours / standard:.2f}x parsing it with json ({ours / fastest:.2f}x with orjson); "
        "the target is at most 2x",
    )


def _bytes_read() -> int:
    return int(Path("/proc/self/io").read_text().split()[1])


def _listing(bench: Bench, home: Path) -> None:
    store = JsonlStore(home / "sessions")
    for _ in range(SESSIONS):
        session_id = _plant(store, home, 1, SOURCE * 25)
    size = next(store.folder_of(session_id).glob("*.jsonl")).stat().st_size
    before, start = _bytes_read(), time.process_time()
    found = store.list()
    seconds, each = time.process_time() - start, (_bytes_read() - before) / SESSIONS
    bench.verdict(
        len(found) == SESSIONS and each < size / 4,
        f"listing {len(found):,} takes {seconds * 1000:.0f} ms and reads {each / 1000:.1f} kB of "
        f"each {size / 1000:.0f} kB file; the target is no whole file",
    )


def _plant_varied(home: Path) -> int:
    """Sessions of real source text, oven's own, as repeated text has few words. Returns bytes."""
    chance, store = random.Random(1), JsonlStore(home / "sessions")
    sources = [path.read_text() for path in sorted(Path(__file__).parents[2].glob("oven*/**/*.py"))]
    for number in range(SESSIONS):
        session = Session.create(store, str(home / f"project-{number % 30}"))
        session.append(UserMessage.of(f"Look into ticket T{number}x."))
        for step, source in enumerate(chance.sample(sources, 12)):
            call = ToolCall(f"call_{step}", "file_read", {"path": f"module_{step}.py"})
            session.append(AssistantMessage((Text(source[:300]), call)))
            session.append(ToolResult(source, call_id=call.id))
        session.close()
    return sum(path.stat().st_size for path in home.rglob("*.jsonl"))


def _searching(bench: Bench, home: Path) -> None:
    size, openings, keys = _plant_varied(home), list[float](), list[float]()

    async def search() -> None:
        async with open_app(cwd=home, home=home, provider=ScriptedProvider([])) as app:
            start = time.process_time()
            await app.send(Slash("resume"))
            while (await app.send(SearchSessions(""))).data["unread"]:
                pass
            openings.append(time.process_time() - start)
            for query in ("t2718x", "snapshot flock", "no-such-word"):
                for typed in (query[:end] for end in range(1, len(query) + 1)):
                    start = time.process_time()
                    reply = await app.send(SearchSessions(typed))
                    for choice in reply.choices[:1]:
                        await app.send(PreviewSession(choice.value.split()[1], typed))
                    keys.append(time.process_time() - start)
                assert bool(reply.choices) == (query != "no-such-word")

    for _ in range(2):
        trio.run(search)
    bench.verdict(
        max(keys) <= 0.1,
        f"searching {SESSIONS:,} ({size / 1e6:.0f} MB) answers a key, with its preview, in "
        f"{sorted(keys)[len(keys) // 2] * 1000:.0f} ms, at worst {max(keys) * 1000:.0f} ms; the "
        f"target is 100 ms. All are searchable {openings[1]:.2f} s after the picker opens, "
        f"{openings[0]:.1f} s the first time",
    )


def run(bench: Bench) -> None:
    print(f"\nSessions: processor time, best of {bench.runs + 1}")
    _resuming(bench, bench.scratch / "large-session")
    _searching(bench, bench.scratch / "varied-sessions")
    if Path("/proc/self/io").exists():
        _listing(bench, bench.scratch / "many-sessions")
    else:
        print("  not judged: only Linux counts the bytes that listing reads")
