import os
import subprocess
import sys
from contextlib import aclosing

import pytest
import trio

from oven.host import LocalHost, tree
from tests.helpers import eventually
from tests.kernel.host.processes import ESCAPES, alive, read_pids

FAMILY = "; ".join(ESCAPES.values()) + "; echo $$; sleep 300"
SIZE = len(ESCAPES) + 1


@pytest.fixture
async def host():
    async with aclosing(LocalHost()) as host:
        yield host


def shell(host, command):
    return host.spawn(["bash", "-c", command], cwd="/", env=host.environ)


@pytest.mark.parametrize("lister", [tree._processes, tree._from_ps], ids=["native", "ps"])
async def test_leaving_early_ends_the_whole_tree_and_no_other(host, lister, monkeypatch):
    monkeypatch.setattr(tree, "_processes", lister)
    async with shell(host, "echo $$; sleep 300") as bystander:
        [other] = await read_pids(bystander, 1)
        async with shell(host, FAMILY) as process:
            pids = await read_pids(process, SIZE)
            assert all(map(alive, pids))
        assert not any(map(alive, pids))
        assert alive(other)


async def test_a_process_gets_term_first_and_kill_if_it_stays(host, project, monkeypatch):
    monkeypatch.setattr(tree, "GRACE_SECONDS", 30)
    async with shell(
        host, f"trap 'touch {project}/tidy' TERM; sleep 300 & echo $$; wait"
    ) as polite:
        await read_pids(polite, 1)
    assert (project / "tidy").exists()
    monkeypatch.setattr(tree, "GRACE_SECONDS", 0.05)
    async with shell(host, "trap '' TERM; sleep 300 & echo $!; wait") as stubborn:
        [pid] = await read_pids(stubborn, 1)
    eventually(lambda: not alive(pid))


@pytest.mark.parametrize("escape", ESCAPES)
async def test_what_a_finished_command_left_behind_ends_with_the_host(host, escape):
    async with shell(host, ESCAPES[escape]) as process:
        [pid] = await read_pids(process, 1)
        assert await process.read() == b""
    assert alive(pid)
    await host.aclose()
    assert not alive(pid)


async def test_followed_descendants_stand_in_for_the_process(host, project):
    os.mkfifo(project / "go")
    async with shell(host, f"(read -r word < {project}/go; echo $word) & exit 4") as process:
        assert await process.read() == b""
        assert await process.follow()
        await trio.Path(project / "go").write_text("late\n")
        assert await process.read() == b"late\n"
        assert await process.read() == b""
        assert await process.wait() == 4


async def test_a_flooding_descendant_does_not_delay_the_end(host):
    with trio.fail_after(60):
        async with shell(host, "yes & sleep 0.02") as process:
            while await process.read():
                await trio.sleep(0.001)
            assert await process.follow()


async def test_commands_work_where_exits_cannot_be_watched(host, monkeypatch):
    monkeypatch.setattr(tree, "exit_descriptor", lambda pid: None)
    async with shell(host, "sleep 0.05; kill $$") as process:
        assert await process.read() == b""
        assert await process.wait() == 143


async def test_no_descriptor_is_left_open():
    before = os.listdir("/dev/fd")
    async with aclosing(LocalHost()) as host:
        for command in ("true", "sleep 300"):
            async with shell(host, command) as process:
                with trio.move_on_after(0.05):
                    await process.wait()
        with pytest.raises(FileNotFoundError):
            async with host.spawn(["no-such-program"], cwd="/", env={}):
                pass
    assert os.listdir("/dev/fd") == before


OWNER = """
import sys, trio
from oven.host import LocalHost

async def main():
    host = LocalHost()
    async with host.spawn(["bash", "-c", sys.argv[1]], cwd="/", env=host.environ) as process:
        while chunk := await process.read():
            print(chunk.decode(), end="", flush=True)

trio.run(main)
"""


def test_children_end_when_their_owner_is_killed():
    with subprocess.Popen([sys.executable, "-c", OWNER, FAMILY], stdout=subprocess.PIPE) as owner:
        pids = [int(owner.stdout.readline()) for _ in range(SIZE)]
        assert all(map(alive, pids))
        owner.kill()
    eventually(lambda: not any(map(alive, pids)))
