"""Servers that are programs, and the ways in which they fail."""

import json
import os
import shlex
import signal
import subprocess
import sys

import pytest
import trio

from oven.events import CallStarted
from oven_app import Cancel, Slash
from tests.app.features.mcp.support import driving, tiny_entry, together, use
from tests.helpers import eventually, start_oven, until, write
from tests.kernel.host.processes import alive

pytestmark = [together, pytest.mark.usefixtures("project")]

KEY = "sk-ant-0123456789abcdef"


def wrapped(entry):
    """As `npx` would run it: the server is a grandchild."""
    return {"command": "sh", "args": ["-c", shlex.join([entry["command"], *entry["args"]]) + "; :"]}


def pids_in(path):
    line = eventually(
        lambda: path.exists() and path.read_text().endswith("\n") and path.read_text()
    )
    return list(map(int, line.split()))


async def test_junk_a_flood_of_errors_and_a_long_line_do_no_harm():
    async with driving({"tiny": tiny_entry(noisy=True)}) as oven:
        assert await oven.states() == {"tiny": "connected"}
        long = await oven.act("long")
        assert long.text.startswith("start x") and "x end" in long.text


async def test_a_server_that_hangs_delays_no_prompt_and_is_given_up(project):
    hanging = tiny_entry(after=str(project / "never"))
    servers = {
        "slow": hanging | {"connect_timeout": 600},
        "hung": hanging | {"connect_timeout": 0.1},
    }
    async with driving(servers) as oven:
        assert (await oven.app.prompt("hi")).status == "completed"
        state = await until(oven.app, lambda state: state.warnings)
        assert "hung did not answer within 0.1 s" in state.warnings[0]


async def test_a_server_that_cannot_start_is_explained_to_the_user_and_the_model():
    crash = {"command": "sh", "args": ["-c", "echo no token >&2; exit 3"]}
    async with driving({"gone": {"command": "no-such-program"}, "crash": crash}) as oven:
        for text in ((await oven.mcp()).text, await oven.search("anything")):
            assert "gone cannot be started: no-such-program: No such file" in text
            assert "crash exited with code 3: no token" in text
        assert oven.app.state.status["mcp"] == "MCP down: gone, crash"


async def test_a_death_fails_the_pending_call_and_the_next_call_reconnects():
    async with driving({"tiny": wrapped(tiny_entry())}) as oven:
        await oven.mcp()
        first = (await oven.act("pid")).text
        died = await oven.act("die")
        assert died.is_error and "out of cheese" in died.text and "some effect" in died.text
        assert int((await oven.act("pid")).text) != int(first)


async def test_a_server_that_dies_while_idle_comes_back_by_itself(monkeypatch):
    monkeypatch.setattr("oven_app.features.mcp.server.RETRY_SECONDS", (0.05,))
    async with driving({"tiny": tiny_entry()}) as oven:
        await oven.mcp()
        os.kill(int((await oven.act("pid")).text), signal.SIGKILL)
        state = await until(oven.app, lambda state: state.warnings and "mcp" not in state.status)
        assert "exited with code 137" in state.warnings[0]


async def test_a_call_that_gets_no_answer_ends_and_leaves_the_server_running():
    async with driving({"tiny": tiny_entry() | {"call_timeout": 0.1}}) as oven:
        await oven.mcp()
        assert "no answer or progress for 0.1 s" in (await oven.act("hang")).text
        assert await oven.states() == {"tiny": "connected"}


async def test_a_cancelled_call_leaves_the_server_running():
    async with driving({"tiny": tiny_entry()}) as oven:
        pid = (await oven.act("pid")).text
        async with oven.app.subscribe(CallStarted) as starts, trio.open_nursery() as nursery:
            nursery.start_soon(oven.run, use("mcp__tiny__act", do="hang"))
            await anext(starts)
            await oven.app.send(Cancel())
        assert oven.turn.status == "cancelled"
        assert (await oven.act("pid")).text == pid


async def test_servers_connect_unasked_when_a_front_end_opens():
    async with driving({"gone": {"command": "no-such-program"}}, attended=True) as oven:
        state = await until(oven.app, lambda state: state.warnings)
    assert "gone cannot be started" in state.warnings[0] and not oven.requests


async def test_a_reload_restarts_only_a_server_whose_entry_changed(home):
    def configure(version):
        entries = {"same": tiny_entry(), "changed": tiny_entry(version=version)}
        tables = (
            f"[mcp_servers.{name}]\ncommand = {entry['command']!r}\n"
            f"args = {json.dumps(entry['args'])}\n"
            for name, entry in entries.items()
        )
        write(home / ".oven/config.toml", "".join(tables))

    async def pids():
        await oven.mcp()
        return [int((await oven.act("pid", name)).text) for name in ("same", "changed")]

    configure(1)
    async with driving() as oven:
        before = await pids()
        configure(2)
        await oven.app.send(Slash("reload"))
        after = await pids()
        assert after[0] == before[0] and after[1] != before[1] and not alive(before[1])


async def test_a_server_gets_its_own_variables_and_no_provider_key(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("MINE", "ghp_0123456789abcdef")
    env = {"APP_TOKEN": "${MINE}", "PORT": 8080, "MODE": "${UNSET:-plain}"}
    async with driving({"tiny": tiny_entry() | {"env": env}}) as oven:
        await oven.mcp()
        seen = json.loads((await oven.act("environment")).text)
    assert "ANTHROPIC_API_KEY" not in seen and (seen["PORT"], seen["MODE"]) == ("8080", "plain")
    assert seen["APP_TOKEN"] == seen["MINE"] != os.environ["MINE"]  # passed on, and masked


async def test_a_stubborn_tree_ends_when_the_app_closes(project):
    async with driving({"tiny": wrapped(tiny_entry(stubborn=str(project / "pids")))}) as oven:
        await oven.mcp()
        pids = await trio.to_thread.run_sync(pids_in, project / "pids")
        assert all(map(alive, pids))
    assert not any(map(alive, pids))


def test_a_stubborn_tree_ends_when_oven_is_killed(project):
    entry = wrapped(tiny_entry(stubborn=str(project / "pids"), after=str(project / "never")))
    with start_oven("mcp", "add", "tiny", entry["command"], *entry["args"]) as oven:
        pids = pids_in(project / "pids")
        oven.kill()
    eventually(lambda: not any(map(alive, pids)))


def test_with_no_server_nothing_of_mcp_is_imported():
    script = """
import sys, trio, oven_app, oven.testing
async def main():
    async with oven_app.open_app(provider=oven.testing.ScriptedProvider("hi")) as app:
        await app.prompt("hi")
trio.run(main)
print(*[name for name in sys.modules if "mcp" in name or "pydantic" in name])
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout.split() == ["oven_app.features.mcp"], run.stderr
