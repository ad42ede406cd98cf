"""Mishaps known from other coding agents that cut across several of oven's features."""

import json
import os
import re
import time
import tracemalloc
from itertools import pairwise
from pathlib import Path

import pytest

from oven import Capability, UserMessage, tool
from oven.history import INTERRUPTED
from oven.testing import ScriptedProvider, call
from oven_app import Cancel, ConfigError, GetHistory, Phase, Prompt, Slash, open_app
from oven_app.sessions.jsonl import JsonlStore
from oven_app.sessions.records import Header, encode, new_entry
from tests.app.features.served import settings_for
from tests.helpers import OVEN, eventually, results, start_oven, until
from tests.servers import Call, ModelServer, Say
from tests.tui.ui.pseudo_terminal import PseudoTerminal

pytestmark = pytest.mark.usefixtures("project")

REMEMBER = {"scope": "workspace", "id": "a", "kind": "fact", "description": "Use make check"}


def lines(*values):
    return b"".join(encode(new_entry(n, value)) for n, value in enumerate(values))


def saved_session(home, name, data):
    file = home / ".oven/sessions/project-0" / name / "0001.jsonl"
    file.parent.mkdir(parents=True)
    file.write_bytes(data)
    return file


async def last_request(*script, **options):
    provider = ScriptedProvider([*script, "ok"])
    async with open_app(provider=provider, **options) as app:
        assert (await app.prompt("go")).status == "completed"
    return provider.requests[-1]


async def test_a_kill_after_one_of_three_calls_leaves_a_history_that_can_be_compacted(
    home, project
):
    calls = [Call("bash", {"command": f"echo {n} | tee -a ran; sleep {n}"}) for n in (0, 98, 99)]
    with ModelServer([Say(calls=calls), "A summary.", "Hello."]) as server:
        with start_oven("-p", "go", "--mode", "auto", env=server.env("anthropic")) as oven:
            eventually(lambda: "tool_result" in "".join(map(Path.read_text, home.rglob("*.jsonl"))))
            eventually(lambda: len((project / "ran").read_text().split()) == 2)
            oven.kill()
        async with open_app(**settings_for(server, "anthropic"), continue_latest=True) as app:
            await app.run(Slash("compact"))
            assert (await app.prompt("hi")).text == "Hello."
    assert server.refusals == []
    assert server.requests[1].tool_results == ["0", INTERRUPTED, INTERRUPTED]
    assert (project / "ran").read_text().split() == ["0", "98"]


async def test_a_file_name_that_is_not_utf8_reaches_the_provider_and_the_log(project):
    (project / os.fsdecode(b"caf\xe9.txt")).write_text("word\n")
    calls = [Call("glob", {"pattern": "*"}), Call("bash", {"command": "ls"})]
    with ModelServer([Say(calls=calls), "Seen.", "Still."]) as server:
        for resumed in (False, True):
            async with open_app(
                **settings_for(server, mode="auto"), continue_latest=resumed
            ) as app:
                assert (await app.prompt("go")).status == "completed"
                assert app.state.warnings == ()
    assert server.refusals == []
    assert [text[:3] for text in server.requests[-1].tool_results] == ["caf", "caf"]


@pytest.mark.skipif(not os.path.exists("/proc/self/io"), reason="counts the bytes read")
def test_listing_thousands_of_huge_sessions_reads_only_their_headers(home):
    def bytes_read():
        with open("/proc/self/io") as counts:
            return int(counts.readline().split()[1])

    for number in range(3_000):
        header = lines(Header(f"s{number}", "/project", f"Job {number}"))
        os.truncate(saved_session(home, f"s{number}", header), 500_000_000)  # takes no room
    before = bytes_read()
    listed = JsonlStore(home / ".oven/sessions").list()
    assert bytes_read() - before < 3_000 * 200_000
    assert {summary.title for summary in listed} == {f"Job {n}" for n in range(3_000)}


async def test_resuming_a_huge_session_holds_neither_its_file_nor_its_earlier_ones(home):
    start = lines(Header("big", "/project", "Big"), UserMessage.of("the prompt"))
    unknown = json.dumps({"n": 2, "at": 0, "type": "of_an_extension", "text": "x" * 100_000})
    first = saved_session(home, "big", start)
    os.truncate(first, 500_000_000)
    first.with_name("0002.jsonl").write_bytes(start + f"{unknown}\n".encode() * 300)
    async with open_app(provider=ScriptedProvider([])) as app:
        tracemalloc.start()
        try:
            await app.run(Slash("resume", "big"))
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
        assert [message.text for message in await app.send(GetHistory())] == ["the prompt"]
    assert peak < 10_000_000


@pytest.mark.parametrize("spoil", ["encoding", "zeros", "folder"])
async def test_a_session_that_cannot_be_read_is_neither_missing_nor_empty(home, spoil):
    whole = lines(Header("bad", "/project", "Bad"), UserMessage.of("the prompt"))
    data = whole.decode().encode("utf-16") if spoil == "encoding" else bytes(len(whole))
    file = saved_session(home, "bad", data)
    if spoil == "folder":
        file.with_name("0002.jsonl").mkdir()
    with pytest.raises(ConfigError, match="Could not read session bad"):
        await last_request(session="bad")
    assert file.read_bytes() == data


async def test_sessions_and_memories_are_still_there_after_a_year(home):
    await last_request(call("memory_write", **REMEMBER))
    for path in home.rglob("*"):
        os.utime(path, (time.time() - 366 * 86_400,) * 2)
    assert "Use make check" in (await last_request()).system
    oldest = JsonlStore(home / ".oven/sessions").list()[-1]
    assert results(await last_request(session=oldest.id))[0].text == "Saved."


async def test_folders_with_similar_names_share_no_memory(project):
    for name in ("a_b", "a/b"):
        (project / name).mkdir(parents=True)
    await last_request(call("memory_write", **REMEMBER), cwd="a_b")
    assert "Use make check" in (await last_request(cwd="a_b")).system
    assert "Use make check" not in (await last_request(cwd="a/b")).system


async def test_saving_a_memory_changes_no_earlier_part_of_a_request():
    provider = ScriptedProvider([call("memory_write", **REMEMBER), "ok", "ok"])
    for resumed in (False, True):
        async with open_app(provider=provider, continue_latest=resumed) as app:
            await app.prompt("go")
    for before, after in pairwise(provider.requests):
        assert (after.system, after.tools) == (before.system, before.tools)
        assert after.messages[: len(before.messages)] == before.messages
    assert "Use make check" in provider.requests[-1].messages[-1].text


async def test_a_subagent_with_every_right_cannot_start_another():
    task = call("task", description="Go deeper", prompt="Delegate this.")
    provider = ScriptedProvider([task, task, "I could not.", "ok"])
    async with open_app(provider=provider, mode="auto") as app:
        await app.prompt("go")
    assert "no tool named 'task'" in results(provider.requests[2])[0].text


async def test_a_cancel_withdraws_an_approval_and_keeps_what_was_queued():
    @tool(Capability.EXTERNAL)
    async def deploy() -> str:
        """Deploy."""
        return "deployed"

    provider = ScriptedProvider([call("deploy"), "ok"])
    async with open_app(provider=provider, tools=[deploy], attended=True) as app:
        await app.send(Prompt("ship"))
        await until(app, lambda state: state.request)
        await app.send(Prompt("do this instead"))
        await app.send(Cancel())
        state = await until(app, lambda state: state.phase is Phase.IDLE and not state.queue)
    assert state.request is None
    assert results(provider.requests[1])[0].text == "Cancelled before it ran."
    assert provider.requests[1].messages[-1].text == "do this instead"


def test_the_ui_takes_input_before_any_fetch_or_heavy_import():
    with ModelServer() as server:
        env = {**os.environ, **server.env(), "PYTHONPROFILEIMPORTTIME": "1"}
        with PseudoTerminal([OVEN], env, whole_frames=False) as ui:
            assert ui.until(lambda: b"test-model" in ui.raw)
            ui.type("typed")
            assert ui.until(lambda: "typed" in ui.transcript)
            assert (server.requests, server.lookups) == ([], [])
    before_prompt = ui.raw.partition(b"test-model")[0].decode()
    imported = set(re.findall(r"\| +([\w.]+)", before_prompt))
    assert "prompt_toolkit" in imported
    assert imported.isdisjoint({"httpx", "jsonschema", "mcp", "PIL", "pydantic", "tomlkit", "yaml"})
